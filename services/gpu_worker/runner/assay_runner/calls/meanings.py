"""Infers what a task's integers mean, from how they are drawn and what its reference does."""

import contextlib
import dataclasses
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from assay_runner.calls.arguments import unflatten

Flat = tuple[str, list[torch.Tensor]]

# Each matches the names of PyTorch's functions.
_KEEPS_VALUES = re.compile(
    "to|cuda|cpu|type|long|int|contiguous|clone|detach|view|reshape|flatten|(un)?squeeze|expand.*"
)
_READS_NO_VALUES = re.compile("__get__|__len__|size|dim|numel|is_floating_point|stride")
# With a repeated index, which value stays is left open.
_OVERWRITES = re.compile("scatter|index_put|index_copy|put|setitem")
_FIRST_OF_TIES = re.compile("(arg)?(max|min)")
_ANY_OF_TIES = re.compile("topk|(arg)?sort|(nan)?median|mode|kthvalue|cum(max|min)|.*pool.*")
_FEWEST_ROWS = 4


@dataclasses.dataclass(eq=False)
class _Integers:
    """One tensor's values, under any of its views and copies."""

    bounds: tuple[int, int] | None = None
    # Something else was made from them, which would have to change with them.
    used: bool = False
    ignore: int | None = None
    # The reference subtracts from them, so that 0 would count from the far end.
    shifted: bool = False
    overwrites: bool = False
    starts_bags: bool = False
    # Those that these were worked out from.
    sources: list["_Integers"] = dataclasses.field(default_factory=list)

    def is_free(self) -> bool:
        return self.bounds is not None and not self.used


class _Following(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self._known: dict[int, tuple[torch.Tensor, _Integers]] = {}

    def of(self, value: object) -> _Integers | None:
        return self._known[id(value)][1] if id(value) in self._known else None

    def follow(self, tensor: torch.Tensor, integers: _Integers) -> None:
        self._known[id(tensor)] = tensor, integers

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        name = getattr(func, "__name__", "")
        first = self.of(args[0]) if args else None
        if first and _KEEPS_VALUES.fullmatch(name) and isinstance(result, torch.Tensor):
            self.follow(result, first)
        elif not _READS_NO_VALUES.fullmatch(name):
            self.see(name.strip("_"), args, kwargs or {}, result)
        return result

    def among(self, values: object) -> Iterator[_Integers]:
        return filter(None, map(self.of, tree_leaves(values)))

    def see(self, name: str, args: Sequence[Any], kwargs: dict[str, Any], result: Any) -> None:
        raise NotImplementedError


class _Drawing(_Following):
    def see(self, name: str, args: Sequence[Any], kwargs: dict[str, Any], result: Any) -> None:
        for integers in self.among((args, kwargs)):
            integers.used = True
        if name == "randint":
            given = [*args, *(kwargs[key] for key in ("low", "high") if key in kwargs)]
            *_, low, high = 0, 0, *(end for end in given if isinstance(end, int))
            self.follow(result, _Integers(bounds=(low, high - 1)))


class _Reading(_Following):
    def __init__(self, names_ignore_index: bool) -> None:
        super().__init__()
        self._names_ignore_index = names_ignore_index
        self.ties = ""

    def see(self, name: str, args: Sequence[Any], kwargs: dict[str, Any], result: Any) -> None:
        self._see_ties(name, kwargs, result)
        first = self.of(args[0]) if args else None
        number = args[1] if len(args) > 1 and isinstance(args[1], int) else None
        if first and name == "getitem":
            self.follow(result, first)
        elif first and name == "sub":
            first.shifted = True
        elif first and number is not None:
            if name == "ne" or (name == "eq" and number < 0):
                first.ignore = number
            elif (name, number) in (("ge", 0), ("lt", 0), ("gt", -1)):
                first.ignore = -1
        if name == "embedding_bag" and (starts := self.of([*args[2:3], kwargs.get("offsets")][0])):
            starts.starts_bags = True
        is_order_free = kwargs.get("accumulate") or not any(
            isinstance(last, torch.Tensor) for last in [*args[-1:], *kwargs.values()]
        )
        for integers in self.among((args[1:], kwargs)):
            if _OVERWRITES.fullmatch(name) and not is_order_free:
                for source in (integers, *integers.sources):
                    source.overwrites = True
            if "ignore_index" in kwargs and self._names_ignore_index:
                integers.ignore = kwargs["ignore_index"]

        used = list(self.among((args, kwargs)))
        if (
            used
            and isinstance(result, torch.Tensor)
            and _is_integer(result)
            and not self.of(result)
        ):
            roots = {root for integers in used for root in integers.sources or [integers]}
            self.follow(result, _Integers(sources=list(roots)))

    def _see_ties(self, name: str, kwargs: dict[str, Any], result: Any) -> None:
        gives_indices = name.startswith("arg") or isinstance(result, tuple)
        if gives_indices and (_FIRST_OF_TIES.fullmatch(name) or kwargs.get("stable")):
            self.ties = self.ties or "first"
        elif gives_indices and _ANY_OF_TIES.fullmatch(name):
            self.ties = "any"


def of_task(
    draw: Callable[[], Flat],
    call: Callable[[Flat], list[torch.Tensor]],
    text: str,
    built_with: Flat,
) -> dict[str, Any]:
    """A contract in JSON's terms, whose inputs go by their numbers."""
    with _Drawing() as drawing:
        structure, tensors = draw()
    copies = [tensor.clone() for tensor in tensors]
    reading = _Reading("ignore_index" in text)
    meanings = {
        place: drawing.of(tensor) or _Integers()
        for place, tensor in enumerate(tensors)
        if _is_integer(tensor) and tensor.numel()
    }
    for place, integers in meanings.items():
        reading.follow(copies[place], integers)
    with reading:
        call((structure, copies))

    def takes_zeros(place: int) -> bool:
        trial = [tensor.clone() for tensor in tensors]
        trial[place].zero_()
        with contextlib.suppress(Exception):
            return all(output.isfinite().all() for output in call((structure, trial)))
        return False

    with _Drawing() as redrawing:
        again = draw()[1]
    given = tree_leaves([unflatten(structure, tensors), unflatten(*built_with)])
    numbers = [value for value in given if isinstance(value, int)]
    inputs: dict[str, dict[str, Any]] = {}
    # Any of these may have been made from another.
    structured = [
        place
        for place, tensor in enumerate(tensors)
        if tensor.dtype == torch.bool or (place in meanings and not meanings[place].is_free())
    ]
    for place, integers in meanings.items():
        if integers.overwrites:
            inputs[str(place)] = {"domain": "as_drawn"}
        if integers.overwrites or len(again) != len(tensors):
            continue
        rules = inputs[str(place)] = {}
        other = redrawing.of(again[place])
        if integers.bounds and not integers.used and other and other.bounds == integers.bounds:
            least, greatest = integers.bounds
            if least > 0 and not integers.shifted and takes_zeros(place):
                least = 0
            rules["range"] = [least, greatest]
        elif integers.starts_bags:
            rules["domain"] = "offsets"
        elif domain := _domain_of(place, tensors, again, numbers, alone=structured == [place]):
            rules["domain"] = domain
        if integers.ignore is not None and not integers.used:
            rules["ignore"] = integers.ignore
    return {"inputs": inputs, "ties": reading.ties}


def _is_integer(tensor: torch.Tensor) -> bool:
    """PyTorch can hardly compute with the wider unsigned ones."""
    return tensor.dtype in (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)


def _domain_of(
    place: int,
    tensors: list[torch.Tensor],
    again: list[torch.Tensor],
    numbers: list[int],
    alone: bool,
) -> str:
    draws = [tensors[place].long().cpu(), again[place].long().cpu()]
    if any(values.dim() == 0 for values in draws):
        return ""
    if draws[0].dim() == 1:
        is_sorted = all((values.diff() >= 0).all() and values[0] == 0 for values in draws)
        parts = [values.diff() if is_sorted else values for values in draws]
        totals = [int(part.sum()) for part in parts]
        adds_up_to_an_axis = all(
            len(part) > 1
            and part.min() >= 0
            and any(total in t.shape for t in drawn if t is not drawn[place])
            for part, total, drawn in zip(parts, totals, (tensors, again), strict=True)
        )
        if adds_up_to_an_axis:
            # Another input or a number may tell the kernel how long the longest part is.
            is_told = not alone or any(parts[0].max() <= n < totals[0] for n in numbers)
            return "" if is_told else "offsets" if is_sorted else "counts"
        if (draws[0].diff() >= 0).all():
            return ""
    is_random = not draws[0].equal(draws[1]) and len(draws[0].unique()) < draws[0].numel()
    return "rows" if is_random and alone and len(draws[0]) >= _FEWEST_ROWS else ""
