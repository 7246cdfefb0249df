"""Splits nested values into tensors and a JSON outline, and joins them again. No pickle.

Only the caller's own numbers are JSON numbers, because libverify may replace those.
"""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from assay_runner.faults import UnsupportedError


class Keywords(dict[str, Any]):
    """As the last of a call's arguments, it holds those that go by name."""


_DECODERS: dict[str, Callable[[Any], object]] = {
    "keywords": Keywords,
    "tuple": tuple,
    "dict": dict,
    "float": float,
    "complex": complex,
    "dtype": lambda name: getattr(torch, name),
    "device": torch.device,
}


def flatten(values: Sequence[object]) -> tuple[str, list[torch.Tensor]]:
    tensors: list[torch.Tensor] = []
    return json.dumps(_outline(list(values), tensors)), tensors


# Not a closure, whose cycle would keep the tensors until the collector ran.
def _outline(value: object, tensors: list[torch.Tensor]) -> object:
    if isinstance(value, np.generic):
        value = value.item()
    match value:
        case None | bool() | int() | str():
            return value
        case float() if math.isfinite(value):
            return value
        case torch.Tensor():
            tensors.append(value)
            return {"tensor": str(len(tensors) - 1)}
        case list():
            return [_outline(item, tensors) for item in value]
        case tuple():
            return {"tuple": _outline(list(value), tensors)}
        case dict():
            items = _outline([list(item) for item in value.items()], tensors)
            return {"keywords" if isinstance(value, Keywords) else "dict": items}
        case float() | complex() | torch.dtype() | torch.device():
            return {type(value).__name__: str(value).removeprefix("torch.")}
    raise UnsupportedError(f"a {type(value).__name__} cannot be passed to another process")


def unflatten(structure: str, tensors: Sequence[torch.Tensor]) -> list[Any]:
    def decode(tagged: dict[str, Any]) -> object:
        ((tag, content),) = tagged.items()
        if tag == "tensor":
            return tensors[int(content)]
        return _DECODERS[tag](content)

    values: list[Any] = json.loads(structure, object_hook=decode)
    return values


def split_keywords(values: list[Any]) -> tuple[list[Any], dict[str, Any]]:
    return (
        (values[:-1], values[-1]) if values and isinstance(values[-1], Keywords) else (values, {})
    )


def call_with(function: Callable[..., Any], values: list[Any]) -> Any:
    positional, keywords = split_keywords(values)
    return function(*positional, **keywords)


def output_tensors(result: object) -> list[torch.Tensor]:
    """Every tensor and number in a module's result, depth first."""
    match result:
        case torch.Tensor():
            return [result]
        case bool() | int():
            return [torch.tensor(result, device="cpu")]
        case float():
            return [torch.tensor(result, dtype=torch.float32, device="cpu")]
        case list() | tuple():
            return [tensor for item in result for tensor in output_tensors(item)]
        case Mapping():
            return output_tensors([result[key] for key in sorted(result, key=str)])
    return []


def is_lazy(tensor: torch.Tensor) -> bool:
    """Whether its class can step in when it is used, and so do its work only then."""
    hooks = ("__torch_function__", "__torch_dispatch__")
    return any(
        hook in vars(kind)
        for kind in type(tensor).__mro__
        if kind not in torch.nn.Parameter.__mro__
        for hook in hooks
    )
