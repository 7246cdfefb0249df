"""Keeps a module's own temporaries and casts in fp64 while it computes the truth."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

_NARROWER = (torch.float32, torch.float16, torch.bfloat16)
_NARROWING = (torch.Tensor.float, torch.Tensor.half, torch.Tensor.bfloat16)
# These take a dtype to read bits by, or to describe it.
_NOT_CASTS = (torch.Tensor.view, torch.frombuffer, torch.finfo)


@contextlib.contextmanager
def throughout() -> Iterator[None]:
    default = torch.get_default_dtype()
    torch.set_default_dtype(torch.float64)
    try:
        with _Widening():
            yield
    finally:
        torch.set_default_dtype(default)


def _widened(value: object) -> object:
    return torch.float64 if isinstance(value, torch.dtype) and value in _NARROWER else value


class _Widening(TorchFunctionMode):
    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        if func in _NOT_CASTS:
            return func(*args, **kwargs)
        if func in _NARROWING:
            func = torch.Tensor.double
        return func(*map(_widened, args), **{key: _widened(value) for key, value in kwargs.items()})
