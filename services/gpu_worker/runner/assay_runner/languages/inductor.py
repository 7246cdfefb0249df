"""Kernels that torch.compile writes, as the code runs or pasted into it."""

import importlib
import re
import sys
from collections.abc import Callable, Mapping
from typing import Any

import torch

from assay_runner.languages import Language

_MODULE = "torch._inductor.runtime.triton_heuristics"
_MOST_BLOCKS_IN_Y = 65535


class Inductor(Language):
    def open(self, on_gpu: bool, timed: bool) -> None:
        if on_gpu and not timed:
            # Its own way to allocate passes by the operators, where tensors are watched.
            guards: Any = torch._C._dynamo.guards
            guards._empty_strided_cuda = lambda size, stride, dtype: torch.empty_strided(
                size, stride, dtype=dtype, device="cuda"
            )

    def before_loading(self, code: str) -> None:
        restore_for(code)

    def is_generated(self, kernel: str, code: str) -> bool:
        return (
            kernel.startswith("triton_")
            and "torch._inductor.compile_fx" in sys.modules
            and not re.search(rf"\bdef\s+{re.escape(kernel)}\b", code)
        )


def restore_for(code: str) -> None:
    """Gives back a name that code from earlier Inductors imports, as KernelBook's does."""
    if f"from {_MODULE} import" in code:
        vars(importlib.import_module(_MODULE)).setdefault("grid", _grid)


def _grid(*counts: int) -> Callable[[Mapping[str, int]], tuple[int, int, int]]:
    """The counts of elements are along z, y and x, or the last one or two of those."""
    along = dict(zip("XYZ", reversed(counts), strict=False))

    def blocks(meta: Mapping[str, int]) -> tuple[int, int, int]:
        x, y, z = (-(-along.get(axis, 1) // meta.get(f"{axis}BLOCK", 1)) for axis in "XYZ")
        if "Z" not in along and y > _MOST_BLOCKS_IN_Y:
            z = -(-y // _MOST_BLOCKS_IN_Y)
            y = -(-y // z)
        return x, y, z

    return blocks
