"""Keeps an interpreted kernel inside its tensors, since its pointers are this process's heap."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from triton.runtime.interpreter import InterpreterBuilder, TensorHandle

from assay_runner import observation


@dataclasses.dataclass
class _Launch:
    kernel: str = ""
    # None if the kernel makes pointers of its own, so that any address may be right.
    extents: list[tuple[int, int]] | None = None
    on_access: Callable[[int], None] = lambda _address: None
    # While a program's stores are kept from the others: each one's pointers, mask and old values.
    stores: list[tuple[TensorHandle, TensorHandle, TensorHandle]] | None = None


_launch = _Launch()
_LOAD, _STORE = InterpreterBuilder.create_masked_load, InterpreterBuilder.create_masked_store


def allow(kernel: str, arguments: Sequence[object] | None) -> None:
    """Says which tensors the next launch may touch."""
    _launch.kernel = kernel
    _launch.extents = None if arguments is None else list(_extents(arguments))


def on_access(callback: Callable[[int], None]) -> None:
    """The callback gets the first address of each load and store."""
    _launch.on_access = callback


@contextlib.contextmanager
def stores_put_off(builder: InterpreterBuilder, later: list[Callable[[], None]]) -> Iterator[None]:
    """Takes back what a program has stored. Calling each of `later` stores it again."""
    stores = _launch.stores = []
    try:
        yield
    finally:
        _launch.stores = None
    for pointers, mask, _ in stores:
        later.append(
            functools.partial(
                _STORE, builder, pointers, _held(builder, pointers, mask), mask, None, None
            )
        )
    for pointers, mask, old in reversed(stores):
        _STORE(builder, pointers, old, mask, None, None)


def _held(builder: InterpreterBuilder, pointers: TensorHandle, mask: TensorHandle) -> TensorHandle:
    return _LOAD(builder, pointers, mask, None, None, None, False)


def _noting_store(builder: InterpreterBuilder, pointers: TensorHandle, *rest: Any) -> None:
    if _launch.stores is not None:
        _launch.stores.append((pointers, rest[1], _held(builder, pointers, rest[1])))
    _STORE(builder, pointers, *rest)


def guard() -> None:
    builder = InterpreterBuilder
    builder.create_masked_load = _poisoning(builder.create_masked_load)
    builder.create_masked_store = _dropping(_noting_store, pointer_at=0, mask_at=2)
    builder.create_atomic_rmw = _dropping(builder.create_atomic_rmw, pointer_at=1, mask_at=3)
    builder.create_atomic_cas = _diverting(builder.create_atomic_cas)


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


def _in_words(builder: InterpreterBuilder, verb: str, strays: NDArray[np.bool_]) -> str:
    where = f"program {builder.grid_idx} of {_launch.kernel}"
    return f"{where} {verb} {strays.sum()} elements outside its tensors"


def _poisoning(load: Callable[..., TensorHandle]) -> Callable[..., TensorHandle]:
    """A stray load gets what a guard zone would hold."""

    def guarded(
        builder: InterpreterBuilder, pointers: TensorHandle, mask: Any, *args: Any, **kwargs: Any
    ) -> TensorHandle:
        strays = _strays(pointers, mask)
        if strays is None:
            return load(builder, pointers, mask, *args, **kwargs)
        seen = observation.current()
        seen.stray_load = seen.stray_load or _in_words(builder, "loads", strays)
        loaded = load(builder, pointers, np.asarray(mask.data, bool) & ~strays, *args, **kwargs)
        loaded.data[strays] = np.frombuffer(bytes([seen.stray_byte] * 8), loaded.data.dtype)[0]
        return loaded

    return guarded


def _note_store(builder: InterpreterBuilder, strays: NDArray[np.bool_]) -> None:
    seen = observation.current()
    seen.stray_store = seen.stray_store or _in_words(builder, "stores", strays)


def _dropping(store: Callable[..., Any], pointer_at: int, mask_at: int) -> Callable[..., Any]:
    def guarded(builder: InterpreterBuilder, *given: Any) -> Any:
        args = list(given)
        mask = args[mask_at]
        strays = _strays(args[pointer_at], mask)
        if strays is not None:
            _note_store(builder, strays)
            args[mask_at] = TensorHandle(np.asarray(mask.data, bool) & ~strays, mask.dtype)
        return store(builder, *args)

    return guarded


def _diverting(swap: Callable[..., Any]) -> Callable[..., Any]:
    """A compare-and-swap has no mask, so its strays go to a word of ours."""

    def guarded(builder: InterpreterBuilder, pointers: TensorHandle, *args: Any) -> Any:
        strays = _strays(pointers, None)
        spare = np.zeros(1, np.uint64)
        if strays is not None:
            _note_store(builder, strays)
            addresses = np.where(strays, np.uint64(spare.ctypes.data), pointers.data)
            pointers = TensorHandle(addresses, pointers.dtype)
        return swap(builder, pointers, *args)

    return guarded
