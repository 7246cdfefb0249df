"""Runs Triton kernels in Triton's interpreter, after its real compiler front end has passed them.

The interpreter alone accepts code that does not compile and raises on code that does. With the
front end first, an error there is the candidate's, and an error afterwards is a gap of ours.
"""

import re
import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
import triton.language as tl
from triton._C.libtriton import ir
from triton.backends.compiler import GPUTarget
from triton.runtime import interpreter
from triton.runtime.driver import driver
from triton.runtime.jit import JITFunction

from assay_runner import observation
from assay_runner.cpu import arithmetic, language, memory
from assay_runner.faults import UnsupportedError

_TARGET = GPUTarget("cuda", 90, 32)
_MAX_GRID = (2**31 - 1, 65535, 65535)
# The interpreter computes on these as if they were integers.
_BROKEN_DTYPE = re.compile(r"(?:\b|\dx)(bf16|f8E\w+)\b")


def install() -> None:
    driver.set_active(_AbsentCard())
    JITFunction._do_compile = _compile_front_end
    arithmetic.correct()
    memory.guard()
    language.correct()


class _AbsentCard:
    """As much of a Triton driver as a launch asks for."""

    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, device: int) -> int:
        return 0

    def get_current_target(self) -> GPUTarget:
        return _TARGET

    def get_active_torch_device(self) -> torch.device:
        return torch.device("cuda", 0)

    def __getattr__(self, name: str) -> Any:
        observation.give_up(f"Triton's driver has no {name} without a GPU")


def _compile_front_end(
    function: JITFunction,
    key: str,
    signature: dict[str, Any],
    device: int,
    constexprs: dict[Any, Any],
    options: Any,
    attrs: dict[Any, Any],
    warmup: bool,
) -> "_InterpretedKernel":
    kernels, _, target, backend, _ = function.device_caches[device]
    context = ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    function.cache_key  # noqa: B018 - Reading it checks the globals that the kernel uses.
    module = function.ASTSource(function, signature, constexprs, attrs).make_ir(
        target,
        options,
        backend.get_codegen_implementation(options),
        backend.get_module_map(),
        context,
    )
    kernel = kernels[key] = _InterpretedKernel(function, module.str_nodebug())
    return kernel


class _InterpretedKernel:
    """Stands in for Triton's CompiledKernel."""

    function = packed_metadata = None

    def __init__(self, source: JITFunction, ttir: str) -> None:
        self._source = source
        self.asm = {"ttir": ttir}
        self._broken_dtype = _BROKEN_DTYPE.search(ttir)
        # A loop round an atomic may be waiting for another program, and we run one at a time.
        self._may_hang = "scf.while" in ttir and "tt.atomic" not in ttir
        self._forges_pointers = "tt.int_to_ptr" in ttir

    def launch_metadata(self, *_args: object) -> None:
        return None

    def run(self, *launch: Any) -> None:
        grid, values = launch[:3], launch[9:]
        if any(size > limit for size, limit in zip(grid, _MAX_GRID, strict=True)):
            raise RuntimeError(f"the grid {grid} is larger than CUDA allows")
        if self._broken_dtype:
            observation.give_up(f"Triton's interpreter cannot compute in {self._broken_dtype[1]}")
        observation.current().interpreted_a_kernel |= all(grid)
        try:
            with language.interpreted(), np.errstate(all="ignore"):
                self._run_programs(grid, values)
        except UnsupportedError:
            raise
        except Exception as error:
            observation.give_up(
                f"Triton's interpreter failed on {self._source.__name__}: {error!r}"
            )

    def _run_programs(self, grid: Sequence[int], values: Sequence[Any]) -> None:
        program = language.rewritten(self._source.fn)
        arguments = {
            parameter.name: value if parameter.is_constexpr else _as_triton(value)
            for parameter, value in zip(self._source.params, values, strict=True)
        }
        builder = interpreter.interpreter_builder
        builder.set_grid_dim(*grid)
        memory.allow(self._source.__name__, None if self._forges_pointers else values)
        for index in _programs(grid):
            memory.on_access(_Patience(self._may_hang).on_access)
            builder.set_grid_idx(*index)
            program(**arguments)


class _Patience:
    """Gives up on a call that is past its time, but leaves a program that is stuck to time out."""

    def __init__(self, may_hang: bool) -> None:
        self._may_hang = may_hang
        self._addresses: set[int] = set()
        _give_up_if_late()

    def on_access(self, address: int) -> None:
        if not self._may_hang or address not in self._addresses:
            self._addresses.add(address)
            _give_up_if_late()


def _give_up_if_late() -> None:
    seen = observation.current()
    if time.monotonic() - seen.started > seen.timeout_seconds:
        observation.give_up(
            f"Triton's interpreter was still working after {seen.timeout_seconds:g} s"
        )


def _programs(grid: Sequence[int]) -> Iterator[tuple[int, int, int]]:
    """In the order in which a GPU starts them."""
    return ((x, y, z) for z in range(grid[2]) for y in range(grid[1]) for x in range(grid[0]))


def _as_triton(value: Any) -> Any:
    # The interpreter would leave a Python float, which does not promote a half as an fp32 does.
    if isinstance(value, float):
        return tl.tensor(interpreter.interpreter_builder.get_fp32(value), tl.float32)
    if isinstance(value, bool):
        return tl.tensor(interpreter.interpreter_builder.get_int1(value), tl.int1)
    return interpreter._implicit_cvt(value)
