"""Launches Triton kernels through ctypes.

Up to 3.6 Triton builds a C launcher for each signature, which takes longer than compiling a small
kernel. Whatever is unusual or goes wrong here is left to it, so the errors are Triton's own.
"""

import ctypes
import functools
import struct
from collections.abc import Callable, Sequence
from typing import Any

import torch
from triton.backends.nvidia import driver as nvidia
from triton.backends.nvidia.driver import CudaLauncher
from triton.compiler import compiler
from triton.runtime.driver import driver

from assay_runner import observation

# The grid, stream, function, two kinds of metadata and two hooks. One for each parameter follows,
# constants included.
_LEADING_ARGUMENTS = 9
_SLOT_BYTES = 8
_POINTER = "Q"
_CODES = {
    "i1": "B7x",
    "u1": "B7x",
    "i32": "i4x",
    "u32": "I4x",
    "i64": "q",
    "u64": "Q",
    "fp32": "f4x",
    "fp64": "d",
}
_WARP = 32
# Triton's own launcher multiplies the grid's sizes as ints.
_MOST_BLOCKS = 2**31 - 1


def install() -> None:
    # Triton's query also asks for the clock rates, which takes the driver 20 ms.
    card: Any = torch.cuda.get_device_properties()
    shared_bytes = card.shared_memory_per_block_optin
    compiler.max_shared_mem = lambda _device: shared_bytes
    if not hasattr(nvidia, "make_launcher"):  # One launcher serves every signature.
        return
    nvidia.CudaLauncher = Launcher
    if driver._active is not None:
        driver.active.launcher_cls = Launcher


class Launcher:
    def __init__(self, source: Any, metadata: Any) -> None:
        self._source, self._metadata = source, metadata
        kinds = dict(enumerate(source.signature.values()))
        self._kinds = {place: kind for place, kind in kinds.items() if kind != "constexpr"}
        codes = [_code_of(kind) for kind in self._kinds.values()]
        self._is_usual = all(codes) and _is_plain_launch(metadata)
        self._call_length = _LEADING_ARGUMENTS + len(kinds)
        # Every kernel also takes two pointers to scratch memory.
        self._layout = struct.Struct("=" + "".join(codes) + 2 * _POINTER)

    def __call__(self, *call: Any) -> None:
        if not (self._is_usual and len(call) == self._call_length and self._launch(*call)):
            self._tritons(*call)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._tritons, name)

    @functools.cached_property
    def _tritons(self) -> Any:
        with observation.compiling():
            return CudaLauncher(self._source, self._metadata)

    def _launch(self, *call: Any) -> bool:
        grid, (stream, function, demands, _, *hooks) = call[:3], call[3:_LEADING_ARGUMENTS]
        warps, shared_bytes = self._metadata.num_warps, self._metadata.shared
        if any(getattr(hook, "calls", hook) for hook in hooks) or not _is_plain_grid(grid):
            return False
        # ctypes would also take None, or a torch.cuda.Stream.
        if {type(stream), type(function)} != {int}:
            return False
        # Triton 3.5 adds the sizes of a cluster.
        if demands not in ((warps, 1, shared_bytes), (warps, 1, shared_bytes, 1, 1, 1)):
            return False
        values = self._packed(call[_LEADING_ARGUMENTS:])
        if values is None:
            return False
        if 0 in grid:
            return True
        first = ctypes.addressof(values)
        places = range(first, first + self._layout.size, _SLOT_BYTES)
        pointers = (ctypes.c_void_p * len(places))(*places)
        launch = _launch_kernel()
        return (
            launch(function, *grid, warps * _WARP, 1, 1, shared_bytes, stream, pointers, None) == 0
        )

    def _packed(self, arguments: Sequence[Any]) -> ctypes.Array[ctypes.c_char] | None:
        values = []
        for place, kind in self._kinds.items():
            value = arguments[place]
            if kind.startswith("*"):
                if not isinstance(value, torch.Tensor) or not value.is_cuda:
                    return None
                value = value.data_ptr()
            elif not isinstance(value, int | float):
                return None
            values.append(value)
        try:
            return ctypes.create_string_buffer(self._layout.pack(*values, 0, 0))
        except (struct.error, OverflowError):
            return None


def _code_of(kind: object) -> str:
    """Empty for a tuple, a tensor descriptor or a rare scalar."""
    if not isinstance(kind, str):
        return ""
    return _POINTER if kind.startswith("*") else _CODES.get(kind, "")


def _is_plain_launch(metadata: Any) -> bool:
    return getattr(metadata, "num_ctas", 1) == 1 and not (
        metadata.launch_cooperative_grid
        or metadata.launch_pdl
        or metadata.global_scratch_size
        or metadata.profile_scratch_size
    )


def _is_plain_grid(grid: Sequence[Any]) -> bool:
    if not all(type(size) is int and 0 <= size <= _MOST_BLOCKS for size in grid):
        return False
    return bool(grid[0] * grid[1] * grid[2] <= _MOST_BLOCKS)


@functools.cache
def _launch_kernel() -> Callable[..., int]:
    launch = ctypes.CDLL("libcuda.so.1").cuLaunchKernel
    launch.argtypes = [ctypes.c_void_p, *[ctypes.c_uint] * 7, *[ctypes.c_void_p] * 3]
    return launch
