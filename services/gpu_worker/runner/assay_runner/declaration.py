"""Reads what a task says of itself."""

import ast
import inspect
import json
import operator
from collections.abc import Callable, Mapping, Sequence
from types import ModuleType
from typing import Any, Protocol

import numpy as np
import torch

_MOST_NAMED_OF_MANY = 64
_OPERATORS: dict[type, Callable[..., float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}


class Problem(Protocol):
    """A module's `__problem__`, for a task that lists its cases. See verify::Declaration."""

    workloads: Sequence[tuple[str, Mapping[str, int]]]
    knows_other_answers: bool

    def inputs_of(self, workload: int) -> list[Any]: ...

    def inputs_at(self, changed: dict[str, int]) -> list[Any]: ...

    def accepts(
        self,
        workload: int,
        inputs: list[Any],
        expected: list[torch.Tensor],
        got: list[torch.Tensor],
    ) -> bool: ...


def contract_in(module: ModuleType, overlay: str) -> str:
    """In JSON, as `overlay` is. The judge finds what is wrong with either."""
    own = json.dumps(getattr(module, "CONTRACT", None) or {}, default=_as_json)
    # JSON has no infinity, so it travels as a string.
    parts = [json.loads(text or "{}", parse_constant=str) for text in (own, overlay)]
    return json.dumps(_overlaid(*parts))


def _as_json(value: object) -> object:
    match value:
        case np.generic() | np.ndarray():
            return value.tolist()
        case set() | frozenset() | range():
            return sorted(
                value, key=lambda item: item if isinstance(item, int | float) else str(item)
            )
        case Mapping():
            return dict(value)
    return str(value).removeprefix("torch.")


def _overlaid(under: object, over: object) -> object:
    if not isinstance(under, dict) or not isinstance(over, dict):
        return under if over == {} and under is not None else over
    merged = under | {key: _overlaid(under.get(key), value) for key, value in over.items()}
    return {key: value for key, value in merged.items() if value is not None}


def names_in(function: Callable[..., Any]) -> list[str]:
    """Of its positional parameters."""
    names = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind == parameter.VAR_POSITIONAL:
            names += [f"{parameter.name}[{place}]" for place in range(_MOST_NAMED_OF_MANY)]
        elif parameter.kind < parameter.VAR_POSITIONAL:
            names.append(parameter.name)
    return names


def evaluate(expression: str, sizes: Mapping[str, int]) -> int:
    """Raises unless it is a whole size. Floats keep a tower of powers from taking for ever."""

    def value(node: ast.expr) -> float:
        match node:
            case ast.Constant(value=int() | float() as number):
                return float(number)
            case ast.Name(id=axis):
                return float(sizes[axis])
            case ast.BinOp(left, sign, right):
                return _OPERATORS[type(sign)](value(left), value(right))
            case ast.UnaryOp(sign, operand):
                return _OPERATORS[type(sign)](value(operand))
        raise ValueError(f"{ast.unparse(node)} is not arithmetic")

    size = value(ast.parse(expression.strip(), mode="eval").body)
    if not size.is_integer() or not 0 <= size < 2**53:
        raise ValueError(f"{expression} gives {size}")
    return int(size)
