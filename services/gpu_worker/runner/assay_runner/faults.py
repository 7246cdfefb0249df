"""Says whose fault an exception is."""

import traceback
from types import TracebackType

import torch
from triton.compiler.errors import CompilationError
from triton.runtime.errors import OutOfResources

from assay_runner._native import Fault


class UnsupportedError(Exception):
    """This machine cannot run the code, which may be right."""


def describe(error: BaseException, trace: TracebackType | None) -> tuple[Fault, str]:
    """Also prints the traceback, which becomes part of the sandbox's last output."""
    traceback.print_exception(type(error), error, trace, limit=-8)
    fault = Fault.RAISED
    if isinstance(error, UnsupportedError):
        return Fault.UNSUPPORTED, _printable(str(error))
    if isinstance(error, OutOfResources) or "too many resources requested" in str(error):
        fault = Fault.OUT_OF_RESOURCES
    elif isinstance(error, torch.OutOfMemoryError):
        fault = Fault.OUT_OF_MEMORY
    return fault, _printable(f"{type(error).__name__}: {_gist(error)}".removesuffix(": "))


def _gist(error: BaseException) -> str:
    """The line that names the cause. The traceback has the rest."""
    while isinstance(error, CompilationError) and not error.error_message and error.__cause__:
        error = error.__cause__
    text = str(error.error_message if isinstance(error, CompilationError) else error)
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    return next((line for line in lines if "error:" in line), lines[0] if lines else "")


def _printable(text: str) -> str:
    return text.encode(errors="replace").decode()
