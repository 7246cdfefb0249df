"""Allocates each pass's results, and launches it."""

from collections.abc import Iterable

import torch
from torch import Tensor

from assay_gdn import _library
from assay_gdn._inputs import Inputs, require_shape
from assay_gdn._library import ARRAYS
from assay_gdn._plans import Buffer, Plan, plan_for

Results = tuple[Tensor, Tensor | None, Tensor]

_GRADIENTS = tuple(f"d_{name}" for name in Inputs._fields[:-1])
_WIDE = torch.float32, torch.int64


def _new_like(tensor: Tensor) -> Tensor:
    return torch.empty_like(tensor, memory_format=torch.contiguous_format)


def new_results(inputs: Inputs, plan: Plan, want_state: bool, for_backward: bool) -> Results:
    """The output, the final state, and the bytes that the backward needs."""
    v = inputs.v
    state = v.new_empty(inputs.state_shape, dtype=torch.float32) if want_state else None
    return _new_like(v), state, v.new_empty(plan.saved[for_backward].size, dtype=torch.uint8)


def new_gradients(inputs: Inputs) -> list[Tensor | None]:
    return [None if x is None else _new_like(x) for x in inputs[:-1]]


class _Call:
    """Fills in a problem, and holds the memory that it points to."""

    def __init__(self, inputs: Inputs, scale: float, normalize: bool) -> None:
        self.plan, self._problem = plan_for(inputs)
        self._problem.scale, self._problem.normalize = scale, normalize
        self._device = inputs.q.device
        self._held: list[Tensor] = []
        self.give(Inputs._fields, inputs)

    def give(self, names: Iterable[str], tensors: Iterable[Tensor | None]) -> None:
        """One that is not contiguous and aligned is copied."""
        problem = self._problem
        for name, tensor in zip(names, tensors, strict=False):
            if tensor is None:
                continue
            address = tensor.data_ptr()
            if address % 16 or not tensor.is_contiguous():
                self._held.append(tensor.clone(memory_format=torch.contiguous_format))
                address = self._held[-1].data_ptr()
            setattr(problem, name, (address, tensor.dtype in _WIDE) if name in ARRAYS else address)

    def _place(self, buffer: Buffer, memory: Tensor) -> None:
        first = memory.data_ptr()
        for name, start in buffer.starts.items():
            setattr(self._problem, name, first + start)

    def launch(self, saved: Tensor, for_backward: bool, *, backward: bool) -> None:
        self._place(self.plan.saved[for_backward], saved)
        if (scratch := self.plan.scratch[backward]).size:
            self._held.append(saved.new_empty(scratch.size))
            self._place(scratch, self._held[-1])
        _library.library_for(self._device).run(self._problem, backward=backward)


def forward(
    inputs: Inputs, scale: float, normalize: bool, want_state: bool, for_backward: bool
) -> Results:
    call = _Call(inputs, scale, normalize)
    results = new_results(inputs, call.plan, want_state, for_backward)
    call.give(("o", "final_state"), results)
    call.launch(results[2], for_backward, backward=False)
    return results


def _launch_backward(call: _Call, v: Tensor, saved: Tensor, d_o: Tensor) -> None:
    require_shape("the gradient of o", d_o, v.shape)
    if saved.shape != (call.plan.saved[True].size,):
        raise RuntimeError("assay_gdn::forward was told that no backward would follow")
    if saved.data_ptr() % 16 or not saved.is_contiguous():
        saved = saved.clone(memory_format=torch.contiguous_format)
    if d_o.dtype != v.dtype:
        d_o = d_o.to(v.dtype)
    call.give(("d_o",), (d_o,))
    call.launch(saved, True, backward=True)


def backward(
    inputs: Inputs,
    scale: float,
    normalize: bool,
    saved: Tensor,
    d_o: Tensor,
    d_final_state: Tensor | None,
) -> list[Tensor | None]:
    """The gradient of each input but the offsets."""
    call = _Call(inputs, scale, normalize)
    gradients = new_gradients(inputs)
    call.give(("d_final_state", *_GRADIENTS), (d_final_state, *gradients))
    _launch_backward(call, inputs.v, saved, d_o)
    return gradients


def gradient_of_initial_state(
    inputs: Inputs, scale: float, normalize: bool, saved: Tensor, d_o: Tensor
) -> Tensor:
    """Through the output alone. It runs only the reverse scan."""
    call = _Call(inputs, scale, normalize)
    d_v, d_state = _new_like(inputs.v), inputs.q.new_empty(inputs.state_shape, dtype=torch.float32)
    call.give(("d_v", "d_initial_state"), (d_v, d_state))
    _launch_backward(call, inputs.v, saved, d_o)
    return d_state
