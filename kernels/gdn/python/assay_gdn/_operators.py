"""Joins the passes to autograd.

PyTorch's tracers need the custom operators assay_gdn::forward and ::backward, in which an absent
result is an empty tensor. Those cost more than a short call's kernels, so other calls avoid them.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from assay_gdn import _passes
from assay_gdn._inputs import Inputs
from assay_gdn._plans import new_plan

_Three = tuple[Tensor, Tensor, Tensor]
_Seven = tuple[Tensor, Tensor, Tensor, Tensor, Tensor, Tensor, Tensor]
_TENSORS = len(Inputs._fields)
_PLAIN = frozenset({Tensor, torch.nn.Parameter, type(None)})


def _or_empty(tensors: Iterable[Tensor | None], like: Tensor) -> Any:
    return tuple(like.new_empty(0) if x is None else x for x in tensors)


@torch.library.custom_op("assay_gdn::forward", mutates_args=())
def forward(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor | None,
    b: Tensor | None,
    w: Tensor | None,
    initial_state: Tensor | None,
    offsets: Tensor | None,
    scale: float,
    normalize: bool,
    want_state: bool,
    for_backward: bool,
) -> _Three:
    inputs = Inputs(q, k, v, g, b, w, initial_state, offsets)
    results: _Three = _or_empty(
        _passes.forward(inputs, scale, normalize, want_state, for_backward), q
    )
    return results


@torch.library.custom_op("assay_gdn::backward", mutates_args=())
def backward(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor | None,
    b: Tensor | None,
    w: Tensor | None,
    initial_state: Tensor | None,
    offsets: Tensor | None,
    scale: float,
    normalize: bool,
    saved: Tensor,
    d_o: Tensor,
    d_final_state: Tensor | None,
) -> _Seven:
    inputs = Inputs(q, k, v, g, b, w, initial_state, offsets)
    gradients: _Seven = _or_empty(
        _passes.backward(inputs, scale, normalize, saved, d_o, d_final_state), q
    )
    return gradients


@forward.register_fake
def _trace_forward(*arguments: Any) -> Any:
    inputs = Inputs(*arguments[:_TENSORS])
    return _or_empty(_passes.new_results(inputs, new_plan(inputs), *arguments[-2:]), inputs.q)


@backward.register_fake
def _trace_backward(*arguments: Any) -> Any:
    return _or_empty(_passes.new_gradients(Inputs(*arguments[:_TENSORS])), arguments[0])


def is_traced(tensors: tuple[Any, ...]) -> bool:
    return (
        torch.compiler.is_compiling()
        or not _PLAIN.issuperset(map(type, tensors))
        or tensors[0].is_meta
        or torch._C._len_torch_dispatch_stack() > 0
        or torch._C._are_functorch_transforms_active()
        or torch._C._get_tracing_state() is not None
    )


def _remember(ctx: Any, inputs: tuple[Any, ...], output: _passes.Results) -> None:
    ctx.scale, ctx.normalize, ctx.want_state, _ = inputs[_TENSORS:]
    ctx.save_for_backward(*inputs[:_TENSORS], output[2])
    # Or autograd would fill a gradient with zeros for each result that has none.
    ctx.set_materialize_grads(False)


def _differentiate(
    ctx: Any, d_o: Tensor | None, d_final_state: Tensor | None, *_: Tensor | None
) -> tuple[Tensor | None, ...]:
    *tensors, saved = ctx.saved_tensors
    inputs = Inputs(*tensors)
    others = (
        ctx.scale,
        ctx.normalize,
        saved,
        torch.zeros_like(inputs.v) if d_o is None else d_o,
        d_final_state if ctx.want_state else None,
    )
    # The operator refuses a second derivative, which would otherwise be zero with no warning.
    if torch.is_grad_enabled() or is_traced((*inputs, *others[2:])):
        pairs = zip(inputs[:-1], backward(*inputs, *others), strict=True)
        gradients = [None if x is None else d_x for x, d_x in pairs]
    else:
        gradients = _passes.backward(inputs, *others)
    return *gradients, None, None, None, None, None


forward.register_autograd(_differentiate, setup_context=_remember)


class _Direct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> tuple[Tensor, Tensor | None]:
        results = _passes.forward(Inputs(*arguments[:_TENSORS]), *arguments[_TENSORS:])
        _remember(ctx, arguments, results)
        return results[:2]

    backward = staticmethod(_differentiate)


# Function.apply itself serves only functorch, and is slow.
_apply_directly = super(torch.autograd.Function, _Direct).apply


def call(
    inputs: Inputs, scale: float, normalize: bool, want_state: bool
) -> tuple[Tensor, Tensor | None]:
    trains = torch.is_grad_enabled() and any(x is not None and x.requires_grad for x in inputs)
    way: Any = forward if is_traced(inputs) else _apply_directly
    o, state, *_ = way(*inputs, scale, normalize, want_state, trains)
    return o, state if want_state else None
