"""Keeps a module's own temporaries and casts in fp64 while it computes the truth."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from assay_runner import observation

_NARROWER = (torch.float32, torch.float16, torch.bfloat16)
_NARROWING: dict[object, torch.dtype] = {
    torch.Tensor.float: torch.float32,
    torch.Tensor.half: torch.float16,
    torch.Tensor.bfloat16: torch.bfloat16,
}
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
    if not isinstance(value, torch.dtype) or value not in _NARROWER:
        return value
    seen = observation.current()
    if value != torch.float32 and seen.rounds_to != "bfloat16":
        seen.rounds_to = str(value).removeprefix("torch.")
    return torch.float64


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
        for device in ("cpu", "cuda"):
            if torch.is_autocast_enabled(device):  # It leaves fp64 alone.
                _widened(torch.get_autocast_dtype(device))
        if func in _NARROWING:
            _widened(_NARROWING[func])
            func = torch.Tensor.double
        return func(*map(_widened, args), **{key: _widened(value) for key, value in kwargs.items()})
