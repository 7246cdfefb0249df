"""Tells the judge which waits are no sign of a hang. See wire/excuses.h."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Iterator

import torch._guards

from assay_runner import _native

_depth = 0
_changes = 0


def _tell(deeper: int) -> None:
    global _depth, _changes
    _depth += deeper
    _changes += 1
    _native.give_excuse(2 * _changes + (_depth > 0))


@contextlib.contextmanager
def excused() -> Iterator[None]:
    _tell(1)
    try:
        yield
    finally:
        _tell(-1)


class _ImportWatch:
    def find_spec(self, *_: object) -> None:
        _tell(0)


def install() -> None:
    """For compilers that no language's hooks see: other programs, imports and torch.compile."""
    for owner, name in (
        (subprocess.Popen, "wait"),
        (subprocess.Popen, "communicate"),
        (os, "system"),
    ):
        setattr(owner, name, excused()(getattr(owner, name)))
    sys.meta_path.insert(0, _ImportWatch())
    compile_context = torch._guards.compile_context

    @contextlib.contextmanager
    def excused_compile_context(context: torch._guards.CompileContext | None) -> Iterator[object]:
        with excused(), compile_context(context) as entered:
            yield entered

    vars(torch._guards)["compile_context"] = excused_compile_context
