"""Has timed calls allocate from memory that the judge can read. See shared_pool.h."""

import contextlib
import functools
from typing import Any

import torch

from assay_runner import _native

_wanted = False


def want(wanted: bool) -> None:
    global _wanted
    _wanted = wanted
    if wanted:
        _pool()


def in_use() -> contextlib.AbstractContextManager[Any]:
    return torch.cuda.use_mem_pool(_pool()[0]) if _wanted else contextlib.nullcontext()


@functools.cache
def _pool() -> tuple[torch.cuda.MemPool, object]:
    """With its allocator, which has to outlive it."""
    allocator = torch._C._cuda_customAllocator(*_native.SHARED_POOL_FUNCTIONS)
    return torch.cuda.MemPool(allocator), allocator
