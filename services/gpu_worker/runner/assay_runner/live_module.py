"""A constructed module, and the tensors that it holds."""

import collections
import contextlib
import dataclasses
import traceback
from collections.abc import Iterable, Iterator
from typing import Any

import torch

from assay_runner import observation
from assay_runner._native import Role, Timing
from assay_runner.calls import fp64, ties
from assay_runner.calls.arguments import (
    call_with,
    is_lazy,
    output_tensors,
    split_keywords,
    unflatten,
)
from assay_runner.calls.draws import seed_python_generators
from assay_runner.calls.precision import cast_module
from assay_runner.process import shared_pool, streams

# Fewer are copied sooner than PyTorch can load its kernel for many.
_MANY_WEIGHTS = 12


@dataclasses.dataclass
class _Slot:
    owner: torch.nn.Module
    attribute: str
    role: Role
    tensor: torch.Tensor

    def held(self) -> torch.Tensor:
        """The module may have put another tensor there."""
        held = getattr(self.owner, self.attribute, None)
        return held if isinstance(held, torch.Tensor) else self.tensor


class LiveModule:
    def __init__(self, module: torch.nn.Module, device: str, dtype: torch.dtype | None) -> None:
        self._module = _moved(module, device)
        self._dtype = dtype
        if dtype is not None:
            cast_module(self._module, dtype)
        if dtype == torch.float64:
            _widen_attributes(self._module)
        self._slots = dict(_slots_of(module))
        self._armed: list[tuple[list[Any], dict[str, Any]]] = []

    def weights(self) -> list[tuple[str, Role, torch.Tensor]]:
        return [(name, slot.role, slot.held()) for name, slot in self._slots.items()]

    def assign(self, values: dict[str, torch.Tensor]) -> None:
        copies = []
        for name, value in values.items():
            slot = self._slots[name]
            held = getattr(slot.owner, slot.attribute, None)
            if not isinstance(held, torch.Tensor):
                continue
            if held is not slot.tensor and slot.role != Role.PARAMETER:
                # The module has rebound it, as a recurrent state is, perhaps to one of its outputs.
                slot.tensor = value.to(held.device, held.dtype, copy=True)
                setattr(slot.owner, slot.attribute, slot.tensor)
            elif held.shape == value.shape:
                slot.tensor = held
                if 0 in held.stride():  # Expanded, so it has no room for values that differ.
                    held.data = held.contiguous()
                copies.append((held, value))
        _copy_each(copies)

    def arm(self, calls: Iterable[tuple[str, list[torch.Tensor]]], seed: int) -> None:
        """Does ahead of `fire` all that is not the calls themselves."""
        seed_python_generators(seed)
        self._armed = [split_keywords(unflatten(*call)) for call in calls]

    def fire(self) -> list[torch.Tensor]:
        with shared_pool.in_use():
            results = [self._module(*values, **keywords) for values, keywords in self._armed]
        return output_tensors(results)

    def forward(self, structure: str, tensors: list[torch.Tensor], seed: int) -> list[torch.Tensor]:
        seed_python_generators(seed)
        seen = observation.current()
        with contextlib.ExitStack() as scope:
            if self._dtype == torch.float64:
                scope.enter_context(fp64.throughout())
            if seen.other_ties:
                scope.enter_context(ties.Otherwise())
            if seen.timing == Timing.OTHER_STREAMS_LATE:
                scope.enter_context(streams.others_held_up())
            elif seen.timing == Timing.INPUTS_LATE:
                streams.write_late(tensors)
            try:
                outputs = output_tensors(call_with(self._module, unflatten(structure, tensors)))
            except Exception as error:
                seen.raised_in_differentiable_function = _came_from_differentiable_function(error)
                raise
        seen.lazy_type = next((type(out).__name__ for out in outputs if is_lazy(out)), "")
        return outputs


def _moved(module: torch.nn.Module, device: str) -> torch.nn.Module:
    """PyTorch's `to` need not wait for the card after each weight. A module's own is as it is."""
    if type(module).to is torch.nn.Module.to and device != "cpu":
        return module.to(device, non_blocking=True)
    return module.to(device)


def _widen_attributes(module: torch.nn.Module) -> None:
    """The truth is computed in fp64 throughout, so here `double()` is not enough."""
    for _, slot in list(_slots_of(module)):
        if slot.role == Role.ATTRIBUTE and slot.tensor.is_floating_point():
            setattr(slot.owner, slot.attribute, slot.tensor.double())


def _copy_each(copies: list[tuple[torch.Tensor, torch.Tensor]]) -> None:
    alike = collections.defaultdict(list)
    for target, value in copies:
        alike[target.is_inference(), target.dtype, value.dtype].append((target, value))
    for (inference, _, _), group in alike.items():
        with torch.inference_mode(inference), torch.no_grad():
            if len(group) >= _MANY_WEIGHTS:
                targets, values = zip(*group, strict=True)
                torch._foreach_copy_(targets, values)
            else:
                for target, value in group:
                    target.copy_(value)


def _came_from_differentiable_function(error: Exception) -> bool:
    """Whether from the `apply` of a torch.autograd.Function that has a backward."""
    base = torch.autograd.Function
    return any(
        frame.f_code is base.apply.__code__ and frame.f_locals["cls"].backward is not base.backward
        for frame, _ in traceback.walk_tb(error.__traceback__)
    )


def _slots_of(module: torch.nn.Module) -> Iterator[tuple[str, _Slot]]:
    """Each tensor once, under the first name that it has."""
    seen: set[int] = set()
    for prefix, owner in module.named_modules():
        for role, members in (
            (Role.PARAMETER, owner.named_parameters(recurse=False)),
            (Role.BUFFER, owner.named_buffers(recurse=False)),
            (Role.ATTRIBUTE, vars(owner).items()),
        ):
            for attribute, tensor in members:
                if not isinstance(tensor, torch.Tensor) or torch.nn.parameter.is_lazy(tensor):
                    continue
                if id(tensor) not in seen:
                    seen.add(id(tensor))
                    name = f"{prefix}.{attribute}".removeprefix(".")
                    yield name, _Slot(owner, attribute, role, tensor)
