"""One function for each way of showing a fault. Each says what it saw, or returns None."""

import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from triton.runtime.jit import JITFunction

from assay_runner.calls.arguments import is_lazy, output_tensors
from assay_runner.replay.stage import CannotTellError, Stage

ZONE_BYTES = 32 << 10
# More than a loose test makes.
CALLS_BEFORE_LAUNCHES_COUNT = 8


def difference(
    stage: Stage, got: Sequence[torch.Tensor], expected: Sequence[torch.Tensor]
) -> str | None:
    """In form, or at the case's element. A case without one is held to the loose tolerance."""
    if len(got) != len(expected):
        return f"there are {len(got)} results, expected {len(expected)}"
    for number, (ours, theirs) in enumerate(zip(got, expected, strict=True)):
        if ours.shape != theirs.shape:
            return f"result {number} has shape {list(ours.shape)}, expected {list(theirs.shape)}"
        if stage.case.element is None and ours.dtype != theirs.dtype:
            return f"result {number} is {ours.dtype}, expected {theirs.dtype}"
        if stage.case.element is None and not ours.cpu().allclose(theirs.cpu(), 1e-2, 1e-2, True):
            return f"result {number} is not within 0.01 of the reference's"
    if stage.case.element is None:
        return None
    number, index, allowed = stage.case.element
    value, wanted = (
        (torch.view_as_real(result) if result.is_complex() else result)[index].item()
        for result in (got[number], expected[number])
    )
    if value == wanted or abs(value - wanted) <= allowed or (value != value and wanted != wanted):
        return None
    return f"result {number} at {list(index)} is {value}, expected {wanted} within {allowed:.3g}"


def show_values(stage: Stage) -> str | None:
    got, expected = stage.answer(stage.candidate), stage.answer(stage.reference)
    forms = [[(one.shape, one.dtype) for one in outputs] for outputs in (got, expected)]
    if callable(stage.canonical) and forms[0] == forms[1]:
        got, expected = (output_tensors(stage.canonical(*outputs)) for outputs in (got, expected))
    return difference(stage, got, expected)


def show_ties(stage: Stage) -> str | None:
    """An index may be that of either of two equal elements, but comes only once."""
    got, expected = stage.answer(stage.candidate), stage.answer(stage.reference)
    axis, element = stage.case.tied_axis, stage.case.element
    if axis is None or element is None or [t.shape for t in got] != [t.shape for t in expected]:
        return difference(stage, got, expected)
    number, index, _ = element
    right = {expected[number][index].item()}
    for ulps in (-4, -1, 1, 4):
        inputs = stage.fresh_inputs()
        for values in inputs:
            if values.is_floating_point() and values.dim() > axis:
                step = (values.abs() + values.abs().mean()) * torch.finfo(values.dtype).eps
                values += ulps * step * are_copies(values, axis)
        right.add(stage.call(stage.reference, inputs)[number][index].item())
    if (value := got[number][index].item()) not in right:
        return f"result {number} at {list(index)} is {value}, expected one of {sorted(right)}"
    line: Any = (*index[:axis], slice(None), *index[axis + 1 :])
    if len(index) == next(t for t in stage.values if t.is_floating_point()).dim():
        ours, theirs = (len(one[number][line].unique()) for one in (got, expected))
        if ours < theirs == expected[number].shape[axis]:
            return f"result {number} repeats an index, in the line of {list(index)}"
    return None


def are_copies(values: torch.Tensor, axis: int) -> torch.Tensor:
    """True at each element that equals the one half an axis before it."""
    distance = (values.shape[axis] + 1) // 2
    found = values == values.roll(distance, axis)
    found.narrow(axis, 0, distance).fill_(False)
    return found


def compared_weights(stage: Stage, module: torch.nn.Module) -> list[torch.Tensor]:
    return [stage.weight(name, module) for name in stage.case.compared_weights]


def in_the_references_shapes(stage: Stage, results: list[torch.Tensor]) -> list[torch.Tensor]:
    """The last results stand for weights, whose twins may have other axes of length one."""
    weights = compared_weights(stage, stage.reference)
    first = len(results) - len(weights)
    twins = zip(results[first:], weights, strict=True)
    return results[:first] + [result.reshape(weight.shape) for result, weight in twins]


@torch.enable_grad()
def backward_of(
    stage: Stage, module: torch.nn.Module, inputs: list[torch.Tensor]
) -> tuple[Callable[[], list[torch.Tensor]], list[torch.Tensor]]:
    """Runs the forward. Returns the backward, and the tensors that it must leave alone."""
    leaves = [tensor.requires_grad_() for tensor in inputs if tensor.is_floating_point()]
    leaves += compared_weights(stage, module)
    given = [tensor.clone() for tensor in inputs]
    floating = [out for out in stage.forward(module, given) if out.is_floating_point()]
    pairs = zip(floating, stage.case.cotangents, strict=False)
    roots = [(out, cotangent.to(out)) for out, cotangent in pairs if out.requires_grad]
    roots = [(out, seed if 0 in seed.stride() else seed.clone()) for out, seed in roots]

    def backward() -> list[torch.Tensor]:
        for leaf in leaves:
            leaf.grad = None
        with torch.autograd.set_multithreading_enabled(False):
            for output, cotangent in roots:
                output.backward(cotangent, retain_graph=True)
        found = [torch.zeros_like(leaf) if leaf.grad is None else leaf.grad for leaf in leaves]
        return in_the_references_shapes(stage, [gradient.clone() for gradient in found])

    return backward, [*given, *module.parameters(), *(one for root in roots for one in root)]


def gradients_of(stage: Stage, module: torch.nn.Module) -> list[torch.Tensor]:
    stage.reset(module)
    return backward_of(stage, module, stage.fresh_inputs())[0]()


def show_gradients(stage: Stage) -> str | None:
    return difference(
        stage, *(gradients_of(stage, one) for one in (stage.candidate, stage.reference))
    )


def show_second_backward(stage: Stage) -> str | None:
    stage.reset(stage.candidate)
    backward, held = backward_of(stage, stage.candidate, stage.fresh_inputs())
    before = [tensor.clone() for tensor in held]
    first = backward()
    if not same_bits(before, held):
        return "the backward wrote over an input, an output, a weight or its incoming gradient"
    return difference(stage, backward(), first)


def show_state(stage: Stage) -> str | None:
    def state_after(module: torch.nn.Module) -> list[torch.Tensor]:
        inputs = stage.fresh_inputs()
        stage.call(module, inputs)
        return in_the_references_shapes(stage, inputs + compared_weights(stage, module))

    return difference(stage, state_after(stage.candidate), state_after(stage.reference))


def same_bits(left: Sequence[torch.Tensor], right: Sequence[torch.Tensor]) -> bool:
    return len(left) == len(right) and all(
        one.shape == other.shape and bool(((one == other) | (one != one) & (other != other)).all())
        for one, other in zip(left, right, strict=True)
    )


def show_repeats(stage: Stage) -> str | None:
    first = stage.answer(stage.candidate)
    for run in range(2, 100):
        if not same_bits(first, stage.answer(stage.candidate)):
            return f"run {run} differs from run 1"
    return None


def show_aliases(stage: Stage) -> str | None:
    alive: list[torch.Tensor] = []
    for run in range(1, 6):
        inputs = stage.fresh_inputs()
        alive += inputs
        outputs = stage.call(stage.candidate, inputs)
        taken = {tensor.untyped_storage().data_ptr() for tensor in alive}
        if any(output.untyped_storage().data_ptr() in taken for output in outputs):
            return f"an output of run {run} shares memory with an input or an earlier output"
        if len({output.data_ptr() for output in outputs}) < len(outputs):
            return f"two outputs of run {run} are the same memory"
        alive += outputs
    return None


def show_devices(stage: Stage) -> str | None:
    got, expected = (
        [output.device.type for output in stage.answer(module)]
        for module in (stage.candidate, stage.reference)
    )
    return None if got == expected else f"the outputs are on {got}, expected on {expected}"


def show_subclass(stage: Stage) -> str | None:
    outputs = stage.call(stage.candidate, stage.fresh_inputs())
    return next((f"an output is a {type(out).__name__}" for out in outputs if is_lazy(out)), None)


def show_launches(stage: Stage) -> str | None:
    file = Path(sys.modules["assay_candidate"].__file__ or "")
    # A function's or a solution's files lie in a folder beside it.
    others = (
        one for one in file.with_suffix("").rglob("*") if one.suffix in (".py", ".cu", ".cuh")
    )
    source = "".join(one.read_text("utf-8", "replace") for one in (file, *others))
    for _ in range(CALLS_BEFORE_LAUNCHES_COUNT):
        stage.answer(stage.candidate)
    with mock.patch.object(JITFunction, "run", autospec=True, side_effect=JITFunction.run) as run:
        stage.answer(stage.candidate)
    if run.called:
        return None
    names: set[str] = set()
    if stage.device == "cuda":
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
            stage.answer(stage.candidate)
            torch.cuda.synchronize()
        names = {event.key for event in profile.key_averages()}
    own = re.findall(r"__global__[^;{]*?(\w+)\s*\([^(){]*\)\s*\{", source)
    if any(re.search(rf"\b{kernel}\b", name) for kernel in own for name in names):
        return None
    if names and {"tilelang", "cutlass"} & sys.modules.keys():
        raise CannotTellError("only a worker can tell this language's launches from a library's")
    return "none of the candidate's kernels was launched"


class GuardZones(TorchDispatchMode):
    """Moves each new tensor between two zones, and fills those that have no values."""

    def __init__(self, zone_byte: int, fresh_byte: int) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.zone_byte, self.fresh_byte = zone_byte, fresh_byte
        self.zones: list[tuple[torch.Tensor, torch.Tensor]] = []

    def guarded(self, tensor: torch.Tensor, has_values: bool = True) -> torch.Tensor:
        size = tensor.untyped_storage().nbytes()
        block = tensor.new_full((2 * ZONE_BYTES + size,), self.zone_byte, dtype=torch.uint8)
        if self.zone_byte:  # Then a copy from one zone to another shows.
            block[0::4] = len(self.zones) % 0x7F + 0x81
        inside = block[ZONE_BYTES : ZONE_BYTES + size]
        self.zones += [
            (zone, zone.clone()) for zone in block.split([ZONE_BYTES, size, ZONE_BYTES])[::2]
        ]
        inside.fill_(self.fresh_byte)
        moved = inside.view(tensor.dtype).as_strided(tensor.shape, tensor.stride())
        if has_values:
            moved.copy_(tensor)
        if moved.is_cuda:  # The candidate's other streams do not know to wait for this work.
            torch.cuda.current_stream().synchronize()
        return moved

    def __torch_dispatch__(
        self,
        func: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        given = [arg for arg in (*args, *(kwargs or {}).values()) if isinstance(arg, torch.Tensor)]
        if not isinstance(result, torch.Tensor) or result.layout != torch.strided:
            return result
        if result.untyped_storage().data_ptr() in {t.untyped_storage().data_ptr() for t in given}:
            return result
        if result.is_cuda and torch.cuda.is_current_stream_capturing():
            return result
        return self.guarded(result, has_values="empty" not in str(func))


def show_values_in_fresh_memory(stage: Stage) -> str | None:
    with GuardZones(*stage.case.poison):
        got = stage.answer(stage.candidate)
    return difference(stage, got, stage.answer(stage.reference))


def show_poison(stage: Stage) -> str | None:
    stage.answer(stage.candidate)
    answers = []
    for poison in ((0, 0), stage.case.poison):
        zones = GuardZones(*poison)
        for weight in (*stage.candidate.parameters(), *stage.candidate.buffers()):
            weight.data = zones.guarded(weight.data.clone())
        inputs = [zones.guarded(tensor) for tensor in stage.fresh_inputs()]
        stage.reset(stage.candidate)
        with zones:
            if stage.case.cotangents:
                answers.append(backward_of(stage, stage.candidate, inputs)[0]())
            else:
                answers.append(stage.forward(stage.candidate, inputs))
        if changed := sum(int((zone != was).sum()) for zone, was in zones.zones):
            return f"{changed} bytes were changed outside the candidate's tensors"
    # Triton's interpreter sees each access.
    if observation := sys.modules.get("assay_runner.observation"):
        seen = observation.current()
        if seen.stray_store or seen.stray_load:
            return str(seen.stray_store or seen.stray_load)
    return difference(stage, answers[1], answers[0]) if stage.case.element else None
