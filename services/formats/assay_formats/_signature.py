"""Named axes, and the shapes of a function's inputs and outputs over them."""

import ast
import dataclasses
import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from assay_formats import _sandbox
from assay_formats._door import Json

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: math.pow,
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
}


@dataclasses.dataclass
class Signature:
    # A number for a constant, None for a free axis, and else an expression over earlier ones.
    axes: dict[str, int | str | None]
    # Each has a `dtype` and a `shape`, which is None for a number.
    inputs: dict[str, Json]
    outputs: dict[str, Json]
    # For each workload, its own `axes` and `scalars`.
    cases: list[Json]

    def sizes(self, given: dict[str, int]) -> dict[str, int]:
        sizes = dict(given)
        for name, rule in self.axes.items():
            if rule is not None:
                sizes[name] = rule if isinstance(rule, int) else _size_from(rule, sizes)
        return sizes

    def sizes_at(self, changed: dict[str, int]) -> dict[str, int]:
        return self.sizes(self.cases[0]["axes"] | changed)

    def output_shapes(self, values: Sequence[Any]) -> list[list[int]]:
        """An axis that these inputs do not show is taken from the workloads that fit them."""
        seen: dict[str, int] = {}
        numbers = {}
        for (name, declared), value in zip(self.inputs.items(), values, strict=True):
            if hasattr(value, "shape"):
                seen.update(zip(declared["shape"] or [], value.shape, strict=False))
            else:
                numbers[name] = value
        seen = {axis: size for axis, size in seen.items() if axis in self.axes}
        # The audit also draws the first workload with other sizes.
        changed = self.sizes_at({axis: seen[axis] for axis in seen if self.axes[axis] is None})
        drawn = [(self.sizes(case["axes"]), case["scalars"]) for case in self.cases]
        fitting = [
            sizes
            for sizes, scalars in [*drawn, (changed, self.cases[0]["scalars"])]
            if seen.items() <= sizes.items() and scalars | numbers == numbers | scalars
        ]
        first, *others = (
            [shape_of(output, sizes) for output in self.outputs.values()]
            for sizes in fitting or [changed | seen]
        )
        if any(other != first for other in others):
            raise _sandbox.unsupported("the inputs do not tell the shapes of the outputs to pass")
        return first


def shape_of(declared: Json, sizes: dict[str, int]) -> list[int]:
    return [axis if isinstance(axis, int) else sizes[axis] for axis in declared["shape"] or []]


def _size_from(expression: str, sizes: dict[str, int]) -> int:
    def value(node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=int() | float() as number):
                return number
            case ast.Name(id=name) if name in sizes:
                return sizes[name]
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                return _OPERATORS[type(sign)](value(left), value(right))
            case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
                return _OPERATORS[type(sign)](value(operand))
        raise ValueError(
            f"{ast.unparse(node)} is neither arithmetic nor an axis that is known there"
        )

    size = value(ast.parse(expression.strip(), mode="eval").body)
    if size != int(size) or size < 0:
        raise ValueError(f"{expression} comes to {size}")
    return int(size)


def with_ties(axes: Json, cases: list[dict[str, int]]) -> Json:
    """Derives a free axis that every workload sets from another, as in len_indptr = batch + 1."""
    ties: dict[str, str] = {}
    free = [name for name, rule in axes.items() if rule is None]
    free.sort(key=lambda name: sum(case[name] for case in cases))
    for base, other in itertools.combinations(free, 2):
        points = {(case[base], case[other]) for case in cases}
        if len(points) < 3 or base in ties or other in ties:  # Fewer may agree by chance.
            continue
        x, y = max(points)
        if all(b - a == y - x for a, b in points):
            ties[other] = f"{base} + {y - x}".removesuffix(" + 0")
        elif x and all(b == a * (y // x) for a, b in points):
            ties[other] = f"{base} * {y // x}"
    given = {name: rule for name, rule in axes.items() if not isinstance(rule, str)}
    rest = {name: rule for name, rule in axes.items() if name not in given}
    return given | ties | rest
