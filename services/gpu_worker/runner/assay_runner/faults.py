"""Says whose fault an exception is."""

import dis
import re
import sys
import traceback
from types import FrameType, TracebackType

import torch
from triton.compiler.errors import CompilationError
from triton.runtime.errors import OutOfResources

from assay_runner import faulty_line, languages, source
from assay_runner._native import Fault

# As in base/lacking.h. An error that begins so is believed on any worker, and earns no mask.
LACKS = "the worker lacks "

_BY_TYPE = {OutOfResources: Fault.OUT_OF_RESOURCES, torch.OutOfMemoryError: Fault.OUT_OF_MEMORY}
# CUDA, its libraries and PyTorch's dispatcher all raise a plain RuntimeError.
_BY_MESSAGE = {
    r"too many resources requested": Fault.OUT_OF_RESOURCES,
    r"with arguments from the 'CPU' backend": Fault.UNSUPPORTED,
    r"no autograd formula was registered": Fault.NOT_IMPLEMENTED,
}

# Each library that allocates on the card has its own class for these.
_OUT_OF_MEMORY = re.compile(
    r"(CUDA error|\[CUDA\]): out of memory|CU\w+_ALLOC(ATION)?_FAILED|CUDA_ERROR_OUT_OF_MEMORY"
    r"|cudaErrorMemoryAllocation|Out of memory allocating"
)
# The task asks for what this card lacks. A candidate could have asked for something else.
_BEYOND_THE_CARD = re.compile(
    r"CU\w+_STATUS_(NOT_SUPPORTED|ARCH_MISMATCH)|no kernel image|compute capability"
    r"|(only supported on|requires) (sm_?\d+|Hopper|Blackwell)",
    re.IGNORECASE,
)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


class UnsupportedError(Exception):
    """This machine cannot run the code, which may be right."""


def describe(error: BaseException, trace: TracebackType | None) -> tuple[Fault, str]:
    """Also prints the traceback, which becomes part of the sandbox's last output."""
    traceback.print_exception(type(error), error, trace, limit=-8)
    cause = error.__cause__
    if lack := languages.lack_behind(error, trace) or (
        cause and languages.lack_behind(cause, cause.__traceback__)
    ):
        return Fault.UNSUPPORTED, _printable(LACKS + lack)
    if isinstance(error, UnsupportedError) and not _is_claimed(trace):
        return Fault.UNSUPPORTED, _printable(str(error))
    message = f"{type(error).__name__}: {_gist(error)}".removesuffix(": ")
    if line := faulty_line.quote(error, trace):
        # The wire keeps 2,000 bytes, and verdict/feedback.cc looks for these words.
        head = message.encode(errors="replace")[:1000].decode(errors="ignore")
        message = f"{head}; in the line: {line}"
    return _fault_of(error, trace), _printable(message)


def is_ours(frame: FrameType) -> bool:
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    return package in ("assay_runner", "assay_formats", "assay_gdn_check")


def _is_claimed(trace: TracebackType | None) -> bool:
    """Whether a candidate raised it itself."""
    frames = [frame for frame, _ in traceback.walk_tb(trace)]
    return source.CANDIDATE in sys.modules and bool(frames) and not is_ours(frames[-1])


def _fault_of(error: BaseException, trace: TracebackType | None) -> Fault:
    if source.CANDIDATE in sys.modules:
        if isinstance(error, torch.OutOfMemoryError) and _is_made_up(error, trace):
            return Fault.RAISED
    elif source.TASK in sys.modules and _BEYOND_THE_CARD.search(str(error)):
        return Fault.UNSUPPORTED
    for kind, fault in _BY_TYPE.items():
        if isinstance(error, kind):
            return fault
    if _OUT_OF_MEMORY.search(str(error)):
        return Fault.OUT_OF_MEMORY
    if isinstance(error, RuntimeError):
        for pattern, fault in _BY_MESSAGE.items():
            is_excuse = fault == Fault.UNSUPPORTED and _is_claimed(trace)
            if re.search(pattern, str(error)) and not (is_excuse and _is_made_up(error, trace)):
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
    lines = [line.strip() for line in _COLOUR.sub("", text).splitlines() if line.strip()]
    return next((line for line in lines if "error:" in line), lines[0] if lines else "")


def _printable(text: str) -> str:
    return text.encode(errors="replace").decode()
