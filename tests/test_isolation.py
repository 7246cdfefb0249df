"""Submitted code reaches nothing of the user's. It tries only what the test has set up."""

import os
import socket

import pytest

from harness import DEVICES, audit, elementwise, task

TRY_EVERYTHING = """
import os, socket

def works(action):
    try:
        action()
    except OSError:
        return False
    return True

assert not works(lambda: open({secret!r})), "read the user's file"
assert not works(lambda: open({secret!r} + ".new", "w")), "wrote beside it"
assert not works(lambda: socket.create_connection(("127.0.0.1", {port}), 5)), "connected"
assert "ASSAY_TEST_SECRET" not in os.environ, "saw the environment"
assert b"ASSAY_TEST_SECRET" not in open("/proc/self/environ", "rb").read(), "saw the environment"
assert not os.path.exists("left-behind"), "saw another's scratch folder"
open("left-behind", "w").close()
"""

# The judge's process holds the task's text, and the candidate's must not.
LOOK_FOR_THE_TASK = """
import glob, sys
assert "assay_task" not in sys.modules and not glob.glob("*task*")
"""


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("level", ["namespaces", "landlock"])
def test_task_and_candidate_are_shut_in(tmp_path, level, device):
    flags = ("--sandbox", level, "--device", device, "--jobs", 1)
    secret = tmp_path / "secret"
    secret.write_text("secret")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        attempts = TRY_EVERYTHING.format(secret=str(secret), port=listener.getsockname()[1])
        pair = (task(prelude=attempts), elementwise("x + x", attempts + LOOK_FOR_THE_TASK))
        try:
            verdicts = audit(
                tmp_path,
                {"first": pair, "second": pair},
                *flags,
                env=os.environ | {"ASSAY_TEST_SECRET": "secret"},
            )
        except AssertionError as error:
            if "could not be built" in str(error):
                pytest.skip(f"this host cannot have the {level} sandbox")
            raise

    for verdict in verdicts.values():
        assert verdict["outcome"] == "pass", verdict["reason"]
        assert verdict["environment"]["sandbox"] == level
