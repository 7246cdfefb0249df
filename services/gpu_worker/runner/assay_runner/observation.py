"""What the hooks see of the call in progress."""

import contextlib
import dataclasses
import functools
import importlib
import math
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple, NoReturn

from assay_runner._native import Fault, Timing
from assay_runner.faults import UnsupportedError, is_ours
from assay_runner.process.excuses import excused


class RefusedLaunch(NamedTuple):
    kernel: str
    threads: int
    shared_bytes: int
    tensor_memory_columns: int
    refusal: str


@dataclasses.dataclass
class Observation:
    # Which configuration each autotuner is to use.
    tuning_index: int = 0
    timing: Timing = Timing.SETTLED
    # Each byte of what an interpreted load gets from outside its tensors.
    stray_byte: int = 0xFF
    # See verify::Circumstances and verify::Call.
    stagger: int = 0
    other_ties: bool = False
    before_interpreting: Callable[[], None] = lambda: None
    timeout_seconds: float = math.inf
    started: float = dataclasses.field(default_factory=time.monotonic)

    asked_for_tf32: bool = False
    compile_seconds: float = 0
    tunings: int = 1
    configurations: dict[str, str] = dataclasses.field(default_factory=dict)
    refused_launches: list[RefusedLaunch] = dataclasses.field(default_factory=list)
    lazy_type: str = ""
    # See verify::Reply.
    rounds_to: str = ""
    narrow_offsets: str = ""
    # A call that raised leaves no graph to look for a backward in.
    raised_in_differentiable_function: bool = False
    interpreted_a_kernel: bool = False
    # The first of each that the interpreter saw, in words.
    stray_store: str = ""
    stray_load: str = ""
    # Stands even if the module catches the exception and falls back to something else.
    fault: tuple[Fault, str] | None = None

    @property
    def tuning(self) -> str:
        return "; ".join(f"{kernel}: {config}" for kernel, config in self.configurations.items())


_current = Observation()
_compiler_runs = threading.Lock()


def current() -> Observation:
    return _current


def begin(observation: Observation) -> None:
    global _current
    _current = observation


@contextlib.contextmanager
def compiling() -> Iterator[None]:
    """Compilers that run inside another, or beside it, are counted once."""
    is_first = _compiler_runs.acquire(blocking=False)
    started = time.monotonic()
    try:
        with excused():
            yield
    finally:
        if is_first:
            _current.compile_seconds += time.monotonic() - started
            _compiler_runs.release()


def count_as_compiling(module: str, *functions: str) -> None:
    """A release of the module that lacks one has its time counted as the call's."""
    for function in functions:
        *path, name = function.split(".")
        with contextlib.suppress(AttributeError):
            owner = functools.reduce(getattr, path, importlib.import_module(module))
            setattr(owner, name, compiling()(getattr(owner, name)))


def give_up(reason: str) -> NoReturn:
    """Ends the call as one that this machine cannot judge."""
    if not is_ours(sys._getframe(1)):
        raise RuntimeError(reason)
    _current.fault = _current.fault or (Fault.UNSUPPORTED, reason)
    raise UnsupportedError(reason)
