"""Says whose fault an exception is."""

import dis
import re
import sys
import traceback
from types import TracebackType

import torch
from triton.compiler.errors import CompilationError
from triton.runtime.errors import OutOfResources

from assay_runner import faulty_line, source
from assay_runner._native import Fault

_BY_TYPE = {OutOfResources: Fault.OUT_OF_RESOURCES, torch.OutOfMemoryError: Fault.OUT_OF_MEMORY}
# CUDA, its libraries and PyTorch's dispatcher all raise a plain RuntimeError.
_BY_MESSAGE = {
    r"too many resources requested": Fault.OUT_OF_RESOURCES,
    r"(CUDA error|\[CUDA\]): out of memory|CU\w+_ALLOC(ATION)?_FAILED": Fault.OUT_OF_MEMORY,
    r"with arguments from the 'CPU' backend": Fault.UNSUPPORTED,
    r"no autograd formula was registered": Fault.NOT_IMPLEMENTED,
}

# The task asks for what this card lacks. A candidate could have asked for something else.
_BEYOND_THE_CARD = re.compile(
    r"CU\w+_STATUS_(NOT_SUPPORTED|ARCH_MISMATCH)|no kernel image|compute capability"
    r"|(only supported on|requires) (sm_?\d+|Hopper|Blackwell)",
    re.IGNORECASE,
)


class UnsupportedError(Exception):
    """This machine cannot run the code, which may be right."""


def describe(error: BaseException, trace: TracebackType | None) -> tuple[Fault, str]:
    """Also prints the traceback, which becomes part of the sandbox's last output."""
    traceback.print_exception(type(error), error, trace, limit=-8)
    if isinstance(error, UnsupportedError):
        return Fault.UNSUPPORTED, _printable(str(error))
    message = f"{type(error).__name__}: {_gist(error)}".removesuffix(": ")
    if line := faulty_line.quote(error, trace):
        # The wire keeps 2,000 bytes, and verdict/feedback.cc looks for these words.
        head = message.encode(errors="replace")[:1000].decode(errors="ignore")
        message = f"{head}; in the line: {line}"
    return _fault_of(error, trace), _printable(message)


def _fault_of(error: BaseException, trace: TracebackType | None) -> Fault:
    if source.CANDIDATE in sys.modules:
        if isinstance(error, torch.OutOfMemoryError) and _is_made_up(error, trace):
            return Fault.RAISED
    elif source.TASK in sys.modules and _BEYOND_THE_CARD.search(str(error)):
        return Fault.UNSUPPORTED
    for kind, fault in _BY_TYPE.items():
        if isinstance(error, kind):
            return fault
    if isinstance(error, RuntimeError):
        for pattern, fault in _BY_MESSAGE.items():
            if re.search(pattern, str(error)):
                return fault
    return Fault.NOT_IMPLEMENTED if isinstance(error, NotImplementedError) else Fault.RAISED


def _is_made_up(error: BaseException, trace: TracebackType | None) -> bool:
    """Whether it began at a `raise`. A real lack of memory begins in a call of PyTorch's."""
    while trace and trace.tb_next:
        trace = trace.tb_next
    if trace is None or error.__context__ or error.__cause__:
        return False
    return dis.opname[trace.tb_frame.f_code.co_code[trace.tb_lasti]] == "RAISE_VARARGS"


def _gist(error: BaseException) -> str:
    """The line that names the cause. The traceback has the rest."""
    while isinstance(error, CompilationError) and error.__cause__:
        if error.error_message and not isinstance(error.__cause__, CompilationError):
            break
        error = error.__cause__
    text = str((error.error_message or "") if isinstance(error, CompilationError) else error)
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    return next((line for line in lines if "error:" in line), lines[0] if lines else "")


def _printable(text: str) -> str:
    return text.encode(errors="replace").decode()
