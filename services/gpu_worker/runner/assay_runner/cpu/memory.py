"""Keeps an interpreted kernel inside its tensors, since its pointers are this process's heap."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from triton.runtime.interpreter import InterpreterBuilder, TensorHandle

from assay_runner import observation
from assay_runner._native import Fault


class StrayStoreError(Exception):
    pass


@dataclasses.dataclass
class _Launch:
    # None if the kernel makes pointers of its own, so that any address may be right.
    extents: list[tuple[int, int]] | None = None
    on_access: Callable[[int], None] = lambda _address: None


_launch = _Launch()


def allow(arguments: Sequence[object] | None) -> None:
    """Says which tensors the next launch may touch."""
    _launch.extents = None if arguments is None else list(_extents(arguments))


def on_access(callback: Callable[[int], None]) -> None:
    """The callback gets the first address of each load and store."""
    _launch.on_access = callback


def guard() -> None:
    builder = InterpreterBuilder
    builder.create_masked_load = _poisoning(builder.create_masked_load)
    builder.create_masked_store = _refusing(builder.create_masked_store, pointer_at=0, mask_at=2)
    builder.create_atomic_rmw = _refusing(builder.create_atomic_rmw, pointer_at=1, mask_at=3)
    builder.create_atomic_cas = _refusing(builder.create_atomic_cas, pointer_at=0, mask_at=None)


def _extents(values: Sequence[object]) -> Iterator[tuple[int, int]]:
    for value in values:
        if isinstance(value, torch.Tensor):
            storage = value.untyped_storage()
            yield storage.data_ptr(), storage.data_ptr() + storage.nbytes()
        elif isinstance(value, tuple):
            yield from _extents(value)
        elif hasattr(value, "base"):  # A tensor descriptor, or a reinterpreted tensor.
            yield from _extents([value.base])


def _strays(pointers: TensorHandle, mask: TensorHandle | None) -> NDArray[np.bool_] | None:
    """Which of the accesses lie outside every tensor, if any does."""
    _launch.on_access(int(pointers.data.flat[0]))
    if _launch.extents is None:
        return None
    addresses = pointers.data
    strays = np.ones(addresses.shape, bool) if mask is None else np.asarray(mask.data, bool)
    for begin, end in _launch.extents:
        strays = strays & ((addresses < begin) | (addresses >= end))
        if not strays.any():
            return None
    return strays if strays.any() else None


def _poisoning(load: Callable[..., TensorHandle]) -> Callable[..., TensorHandle]:
    """A stray load matters only if its value is used, so it gives all ones: NaN, or -1."""

    def guarded(
        builder: InterpreterBuilder, pointers: TensorHandle, mask: Any, *args: Any, **kwargs: Any
    ) -> TensorHandle:
        strays = _strays(pointers, mask)
        if strays is None:
            return load(builder, pointers, mask, *args, **kwargs)
        loaded = load(builder, pointers, np.asarray(mask.data, bool) & ~strays, *args, **kwargs)
        loaded.data[strays] = np.frombuffer(b"\xff" * 8, loaded.data.dtype)[0]
        return loaded

    return guarded


def _refusing(
    store: Callable[..., Any], pointer_at: int, mask_at: int | None
) -> Callable[..., Any]:
    def guarded(builder: InterpreterBuilder, *args: Any) -> Any:
        strays = _strays(args[pointer_at], None if mask_at is None else args[mask_at])
        if strays is not None:
            message = (
                f"program {builder.grid_idx} stores {strays.sum()} elements outside its tensors"
            )
            observation.current().fault = (Fault.CRASHED, message)
            raise StrayStoreError(message)
        return store(builder, *args)

    return guarded
