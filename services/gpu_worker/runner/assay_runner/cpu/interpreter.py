"""Runs Triton kernels in Triton's interpreter, after its real compiler front end has passed them.

The interpreter alone accepts code that does not compile and raises on code that does. With the
front end first, an error there is the candidate's, and an error afterwards is a gap of ours.
"""

import contextlib
import ctypes
import inspect
import math
import operator
import re
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

import numpy as np
import torch
import triton.language as tl
from triton._C.libtriton import ir
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, CompiledKernel
from triton.runtime import interpreter
from triton.runtime.driver import driver
from triton.runtime.jit import JITFunction

from assay_runner import observation
from assay_runner.cpu import arithmetic, language, memory, recipes
from assay_runner.cpu.cuda_requests import PROPERTIES
from assay_runner.faults import LACKS, UnsupportedError
from assay_runner.process.excuses import excused

_TARGET = GPUTarget("cuda", 90, 32)
_MAX_GRID = (2**31 - 1, 65535, 65535)
# The interpreter computes on these as if they were integers.
_BROKEN_DTYPE = re.compile(r"(?:\b|\dx)(bf16|f8E\w+)\b")
_SCALAR = re.compile(r"[iu]\d+|(?:fp|bf)\d+")
_FROM_THE_BACK_END = (
    "hash",
    "kernel",
    "metadata",
    "metadata_group",
    "module",
    "n_max_threads",
    "n_regs",
    "n_spills",
)


def install() -> None:
    driver.set_active(_AbsentCard())
    JITFunction._do_compile = _compile_front_end
    arithmetic.correct()
    memory.guard()
    language.correct()
    recipes.install()


class _Properties(dict[str, int]):
    def __missing__(self, name: str) -> NoReturn:
        observation.give_up(f"a device's {name} needs a GPU")


class _AbsentCard:
    """As much of a Triton driver as a launch asks for."""

    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, device: int) -> int:
        return 0

    def get_current_target(self) -> GPUTarget:
        return _TARGET

    @property
    def utils(self) -> "_AbsentCard":
        return self

    def get_device_properties(self, device: int) -> dict[str, int]:
        return _Properties(
            max_shared_mem=PROPERTIES.shared_memory_per_block_optin,
            multiprocessor_count=PROPERTIES.multi_processor_count,
            warpSize=PROPERTIES.warp_size,
        )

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
    if function.is_gluon():
        observation.give_up(f"{LACKS}gluon, which needs a worker with a GPU")
    kernels, _, target, backend, _ = function.device_caches[device]
    context = ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    function.cache_key  # noqa: B018 - Reading it checks the globals that the kernel uses.
    source = function.ASTSource(function, signature, constexprs, attrs)
    module = source.make_ir(
        target,
        options,
        backend.get_codegen_implementation(options),
        backend.get_module_map(),
        context,
    )
    kernel = kernels[key] = _InterpretedKernel(source, module.str_nodebug())
    return kernel


class _FrontEndsCode(dict[str, str]):
    def __missing__(self, stage: str) -> NoReturn:
        observation.give_up(f"a kernel's {stage} needs a GPU")


class _InterpretedKernel(CompiledKernel):  # type: ignore[misc]
    function = packed_metadata = None

    def __init__(self, source: ASTSource, ttir: str) -> None:
        self.src, self.name = source, source.name
        self.asm = _FrontEndsCode(ttir=ttir)
        self._run = self._interpret
        self._broken_dtype = _BROKEN_DTYPE.search(ttir)
        # A loop round an atomic may be waiting for another program, and we run one at a time.
        self._may_hang = "scf.while" in ttir and "tt.atomic" not in ttir
        self._has_atomics = "tt.atomic" in ttir
        self._may_wait_for_others = "scf.while" in ttir and self._has_atomics
        self._forges_pointers = "tt.int_to_ptr" in ttir

    def __getattr__(self, name: str) -> NoReturn:
        if name in _FROM_THE_BACK_END:
            observation.give_up(f"a kernel's {name} needs a GPU")
        raise AttributeError(f"'CompiledKernel' object has no attribute {name!r}")

    def _init_handles(self) -> None:
        """There is nothing to load."""

    def __del__(self) -> None:
        """Nor to unload."""

    def launch_metadata(self, *_args: object) -> None:
        return None

    def _interpret(self, *launch: Any) -> None:
        """Raises what Triton's launcher would, before anything can be taken for a gap of ours."""
        grid, given = tuple(map(operator.index, launch[:3])), launch[9:]
        kinds = self.src.signature.values()
        if len(given) != len(kinds):
            raise TypeError(f"{self.name} takes {len(kinds)} arguments ({len(given)} given)")
        values = [
            self.src.constants[(place,)] if kind == "constexpr" else _checked(kind, value)
            for place, (kind, value) in enumerate(zip(kinds, given, strict=True))
        ]
        if math.prod(grid) <= 0:
            return
        if not all(0 < size <= limit for size, limit in zip(grid, _MAX_GRID, strict=True)):
            raise RuntimeError(f"the grid {grid} is larger than CUDA allows")
        if self._broken_dtype:
            observation.give_up(f"Triton's interpreter cannot compute in {self._broken_dtype[1]}")
        observation.current().interpreted_a_kernel = True
        observation.current().before_interpreting()
        try:
            with excused(), language.interpreted(), np.errstate(all="ignore"):
                self._run_programs(grid, values)
        except UnsupportedError:
            raise
        except Exception as error:
            observation.give_up(f"Triton's interpreter failed on {self.name}: {error!r}")

    def _run_programs(self, grid: Sequence[int], values: Sequence[Any]) -> None:
        program = language.rewritten(self.src.fn.fn)
        arguments = {
            parameter.name: value
            if parameter.is_constexpr
            else _as_triton(self.src.signature[parameter.name], value)
            for parameter, value in zip(self.src.fn.params, values, strict=True)
        }
        call = inspect.BoundArguments(self.src.fn.signature, OrderedDict(arguments))
        builder = interpreter.interpreter_builder
        builder.set_grid_dim(*grid)
        memory.allow(self.name, None if self._forges_pointers else values)
        late = 0 if self._may_wait_for_others else observation.current().stagger
        # As if all ran at the same time, so that none sees what another stores.
        at_once = late == 2 and not self._has_atomics
        later: list[Callable[[], None]] = []
        for index in _programs(grid, late):
            memory.on_access(_Patience(self._may_hang).on_access)
            builder.set_grid_idx(*index)
            with memory.stores_put_off(later) if at_once else contextlib.nullcontext():
                program(*call.args, **call.kwargs)
        for store in later:
            store()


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


def _programs(grid: Sequence[int], late: int) -> Iterator[tuple[int, int, int]]:
    """In the order in which a GPU starts them, but for the half that is held back."""
    for held in (False, True) if late else (False,):
        for x, y, z in (
            (x, y, z) for z in range(grid[2]) for y in range(grid[1]) for x in range(grid[0])
        ):
            if ((x ^ y ^ z).bit_count() % 2 + 1 == late) == held:
                yield x, y, z


def _checked(kind: Any, value: Any) -> Any:
    """A compiled kernel may be given other arguments than it was compiled for."""
    if _is_pointer(kind) and not isinstance(value, int | None) and not hasattr(value, "data_ptr"):
        raise TypeError("a pointer argument must be an address or have a data_ptr method")
    if not _is_scalar(kind):
        return value
    if kind.startswith(("fp", "bf")):
        return ctypes.c_double(value).value
    number = operator.index(value)
    # Unsigned ones wrap round.
    if kind.startswith("i") and (~number if number < 0 else number).bit_length() >= max(
        int(kind[1:]), 2
    ):
        raise OverflowError(f"{number} does not fit an {kind}")
    return number


def _is_pointer(kind: Any) -> bool:
    return isinstance(kind, str) and kind.startswith("*")


def _is_scalar(kind: Any) -> bool:
    return isinstance(kind, str) and _SCALAR.fullmatch(kind) is not None


def _as_triton(kind: Any, value: Any) -> Any:
    """In the type that the kernel was compiled for, which the interpreter would guess."""
    if not _is_pointer(kind) and not _is_scalar(kind):
        return interpreter._implicit_cvt(value)
    dtype = tl.str_to_ty(kind, None)
    data = np.array([value.data_ptr() if _is_pointer(kind) else value])
    handle = interpreter.TensorHandle(data.astype(interpreter._get_np_dtype(dtype)), dtype)
    return tl.tensor(handle, dtype)
