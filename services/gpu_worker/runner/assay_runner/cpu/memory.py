"""Keeps an interpreted kernel inside its tensors, since its pointers are this process's heap.

It wraps the four native functions through which the interpreter reaches memory. They take plain
arrays, and are the same in each release of Triton.
"""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from triton._C.libtriton import interpreter as native
from triton.runtime.interpreter import interpreter_builder

from assay_runner import observation

Array = NDArray[Any]


@dataclasses.dataclass
class _Launch:
    kernel: str = ""
    # None if the kernel makes pointers of its own, so that any address may be right.
    extents: list[tuple[int, int]] | None = None
    on_access: Callable[[int], None] = lambda _address: None
    # While a program's stores are kept from the others: each one's addresses, old values and mask.
    stores: list[tuple[Array, Array, Array]] | None = None


_launch = _Launch()
_LOAD, _STORE, _UPDATE, _SWAP = native.load, native.store, native.atomic_rmw, native.atomic_cas


def guard() -> None:
    native.load, native.store, native.atomic_rmw, native.atomic_cas = _load, _store, _update, _swap


def allow(kernel: str, arguments: Sequence[object] | None) -> None:
    """Says which tensors the next launch may touch."""
    _launch.kernel = kernel
    _launch.extents = None if arguments is None else list(_extents(arguments))


def on_access(callback: Callable[[int], None]) -> None:
    """The callback gets the first address of each load and store."""
    _launch.on_access = callback


@contextlib.contextmanager
def stores_put_off(later: list[Callable[[], None]]) -> Iterator[None]:
    """Takes back what a program has stored. Calling each of `later` stores it again."""
    stores = _launch.stores = []
    try:
        yield
    finally:
        _launch.stores = None
    for addresses, old, mask in stores:
        later.append(functools.partial(_STORE, addresses, _held(addresses, old, mask), mask))
    for store in reversed(stores):
        _STORE(*store)


def _held(addresses: Array, like: Array, mask: Array) -> Any:
    return _LOAD(addresses, mask, np.zeros(addresses.shape, like.dtype), like.dtype)


def _extents(values: Sequence[object]) -> Iterator[tuple[int, int]]:
    for value in values:
        if isinstance(value, torch.Tensor):
            storage = value.untyped_storage()
            yield storage.data_ptr(), storage.data_ptr() + storage.nbytes()
        elif isinstance(value, tuple):
            yield from _extents(value)
        elif hasattr(value, "base"):  # A tensor descriptor, or a reinterpreted tensor.
            yield from _extents([value.base])


def _strays(addresses: Array, mask: Array, verb: str) -> NDArray[np.bool_] | None:
    """Which of the accesses lie outside every tensor, if any does. It notes the call's first."""
    _launch.on_access(int(addresses.flat[0]))
    if _launch.extents is None:
        return None
    strays = np.asarray(mask, bool)
    for begin, end in _launch.extents:
        strays = strays & ((addresses < begin) | (addresses >= end))
        if not strays.any():
            return None
    if not strays.any():
        return None
    seen = observation.current()
    where = f"program {interpreter_builder.grid_idx} of {_launch.kernel}"
    words = f"{where} {verb} {strays.sum()} elements outside its tensors"
    if verb == "loads":
        seen.stray_load = seen.stray_load or words
    else:
        seen.stray_store = seen.stray_store or words
    return strays


def _without(strays: NDArray[np.bool_] | None, mask: Array) -> Array:
    return mask if strays is None else np.asarray(mask, bool) & ~strays


def _load(addresses: Array, mask: Array, other: Array, dtype: np.dtype[Any]) -> Any:
    """A stray load gets what a guard zone would hold."""
    strays = _strays(addresses, mask, "loads")
    loaded = _LOAD(addresses, _without(strays, mask), other, dtype)
    if strays is not None:
        loaded[strays] = np.frombuffer(bytes([observation.current().stray_byte] * 8), dtype)[0]
    return loaded


def _store(addresses: Array, values: Array, mask: Array) -> None:
    mask = _without(_strays(addresses, mask, "stores"), mask)
    if _launch.stores is not None:
        _launch.stores.append((addresses, _held(addresses, values, mask), mask))
    _STORE(addresses, values, mask)


def _update(operation: Any, addresses: Array, values: Array, mask: Array, order: Any) -> Any:
    mask = _without(_strays(addresses, mask, "stores"), mask)
    return _UPDATE(operation, addresses, values, mask, order)


def _swap(addresses: Array, *operands: Any) -> Any:
    """A compare-and-swap has no mask, so its strays go to a word of ours."""
    strays = _strays(addresses, np.ones(addresses.shape, bool), "stores")
    spare = np.zeros(1, np.uint64)
    if strays is not None:
        addresses = np.where(strays, np.uint64(spare.ctypes.data), addresses)
    return _SWAP(addresses, *operands)
