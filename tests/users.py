"""Lets a test that runs as root act as other users, who have no name and own nothing."""

import contextlib
import os

import pytest

OWNER, STRANGER = 40001, 40002

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to be other users")


def command_of(user):
    """A command's prefix. Files stay open to it, since the build may be in root's home."""
    identity = (f"--reuid={user}", f"--regid={user}", "--clear-groups")
    files = ("--inh-caps=+dac_override", "--ambient-caps=+dac_override")
    return "setpriv", *identity, *files, "--securebits=+no_setuid_fixup"


@contextlib.contextmanager
def acting_as(user):
    """A socket belongs for good to whoever made it."""
    os.seteuid(user)
    try:
        yield
    finally:
        os.seteuid(0)
