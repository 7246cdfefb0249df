"""Works out only once what a function of `tl` does with operands of given types.

Triton's interpreter checks, promotes and broadcasts types anew at every operation of every program,
which takes far longer than the arithmetic. So each function is first run on placeholders, and the
calls that it makes on the builder are its recipe. One that looks at a value fails there, and has
no recipe.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any
from unittest import mock

import triton.language as tl
from triton.language.semantic import TritonSemantic
from triton.runtime import interpreter

# A loop's counter is a constant here, so a long loop would add recipes without end.
_MOST_RECIPES = 4096
_SEQUENCES = (tuple, list, tl.tuple)
_CONSTANTS = (int, float, str, type(None), slice, tl.dtype, tl.PropagateNan)


def install() -> None:
    interpreter._patch_attr = lambda owner, name, builtin, *_: setattr(
        owner, name, _by_recipe(builtin)
    )
    interpreter._get_np_dtype = _once_for_each_type(interpreter._get_np_dtype)


@dataclasses.dataclass
class _Placeholder:
    # Among the operands, which the results of the steps follow.
    place: int


def _is_given(_tensor: object) -> bool:
    """As in the compiler, where a builtin's `if other` asks only whether there is one."""
    return True


class _Recipe:
    """Stands in for the builder while it is written."""

    def __init__(
        self, builtin: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None:
        self._steps: list[tuple[Callable[..., Any], tuple[Any, ...]]] = []
        operands = [
            tl.tensor(_Placeholder(place), value.type) if type(value) is tl.tensor else value
            for place, value in enumerate((*args, *kwargs.values()))
        ]
        self._operands = len(operands)
        named = dict(zip(kwargs, operands[len(args) :], strict=True))
        with mock.patch.object(tl.tensor, "__bool__", _is_given):
            self._result = builtin(*operands[: len(args)], **named, _semantic=TritonSemantic(self))
        self._result_place = self._result.handle.place

    def __getattr__(self, name: str) -> Any:
        member = getattr(interpreter.interpreter_builder, name)
        if not callable(member) or name.endswith("_ty"):
            return member
        return functools.partial(self._add_step, member)

    def _add_step(self, method: Callable[..., Any], *args: Any) -> _Placeholder:
        if any(type(part) is _Placeholder for arg in args if type(arg) is list for part in arg):
            raise TypeError("only whole arguments are filled in")
        self._steps.append((method, args))
        return _Placeholder(self._operands + len(self._steps) - 1)

    def follow(self, operands: tuple[Any, ...]) -> Any:
        values = [value.handle if type(value) is tl.tensor else None for value in operands]
        for method, args in self._steps:
            values.append(
                method(*[values[a.place] if type(a) is _Placeholder else a for a in args])
            )
        result = object.__new__(tl.tensor)  # Its constructor is slow too.
        vars(result).update(vars(self._result), handle=values[self._result_place])
        return result


def _by_recipe(builtin: Callable[..., Any]) -> Callable[..., Any]:
    recipes: dict[object, _Recipe | None] = {}

    def recipe_for(args: tuple[Any, ...], kwargs: dict[str, Any]) -> _Recipe | None:
        key: object = None
        try:
            kinds = [
                value.type.name if type(value) is tl.tensor else _spelt(value)
                for value in (*args, *kwargs.values())
            ]
            key = (*kinds, None, *kwargs)
            if key not in recipes:
                if len(recipes) >= _MOST_RECIPES:
                    recipes.clear()
                recipes[key] = _Recipe(builtin, args, kwargs)
        except Exception:  # If the call itself is wrong, it raises again below.
            recipes[key] = None
        return recipes[key]

    def call(*args: Any, _semantic: Any = None, **kwargs: Any) -> Any:
        # One builtin hands its semantic to another, and is then a part of the same recipe.
        if _semantic is None and (recipe := recipe_for(args, kwargs)):
            return recipe.follow((*args, *kwargs.values()))
        return builtin(*args, **kwargs, _semantic=_semantic or interpreter.interpreter_semantic)

    return call


def _spelt(constant: Any) -> object:
    """By its text, since 1, 1.0 and True are equal."""
    if isinstance(constant, _CONSTANTS):
        return type(constant), repr(constant)
    if isinstance(constant, tl.constexpr):
        return tl.constexpr, _spelt(constant.value)
    if isinstance(constant, _SEQUENCES):
        return type(constant), *map(_spelt, constant)
    raise TypeError("not a constant")


def _once_for_each_type(look_up: Callable[[Any], Any]) -> Callable[[Any], Any]:
    known: dict[str, Any] = {}

    def remembered(kind: Any) -> Any:
        if kind.name not in known:
            known[kind.name] = look_up(kind)
        return known[kind.name]

    return remembered
