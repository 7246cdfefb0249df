"""The custom operators assay_gdn::forward and ::backward. An absent result is an empty tensor."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from assay_gdn import _library
from assay_gdn._inputs import Inputs, require_shape, tiles_for
from assay_gdn._library import CHUNK, FACTORS

_Seven = tuple[Tensor, Tensor, Tensor, Tensor, Tensor, Tensor, Tensor]


class _Results(NamedTuple):
    o: Tensor
    final_state: Tensor
    factors: Tensor
    scores: Tensor
    inverses: Tensor
    states: Tensor
    u: Tensor


class _Gradients(NamedTuple):
    d_q: Tensor
    d_k: Tensor
    d_v: Tensor
    d_g: Tensor
    d_b: Tensor
    d_w: Tensor
    d_initial_state: Tensor


def _dense(tensor: Tensor | None) -> Any:
    if tensor is None or (tensor.is_contiguous() and tensor.data_ptr() % 16 == 0):
        return tensor
    return tensor.clone(memory_format=torch.contiguous_format)


def _new_results(inputs: Inputs, want_state: bool, for_backward: bool) -> _Results:
    def new(shape: tuple[int, ...], wanted: bool, dtype: torch.dtype | None = None) -> Tensor:
        return inputs.v.new_empty(shape if wanted else (0,), dtype=dtype)

    _, heads, keys, values = inputs.state_shape
    chunks, delta = (inputs.slots, heads), inputs.b is not None
    return _Results(
        o=new(inputs.v.shape, True),
        final_state=new(inputs.state_shape, want_state, torch.float32),
        factors=new((*chunks, FACTORS), True, torch.float32),
        scores=new((*chunks, CHUNK, CHUNK), True),
        inverses=new((*chunks, CHUNK, CHUNK), delta),
        states=new((*chunks, tiles_for(values), tiles_for(keys), CHUNK, CHUNK), for_backward),
        u=new(inputs.v.shape, delta and for_backward),
    )


def _new_gradients(inputs: Inputs) -> _Gradients:
    return _Gradients(
        *(inputs.q.new_empty(0) if x is None else x.new_empty(x.shape) for x in inputs[:-1])
    )


def _launch(
    inputs: Inputs, scale: float, normalize: bool, backward: bool, **tensors: Tensor | None
) -> None:
    batch, length, key_heads, keys = inputs.q.shape
    _, _, value_heads, values = inputs.v.shape
    if inputs.channel_decay:
        count = 2 if inputs.b is None else 3
        shape = inputs.slots, value_heads, count, CHUNK, tiles_for(keys) * CHUNK
        tensors["operands"] = inputs.q.new_empty(shape)
    settings = {
        "tokens": batch * length,
        "sequences": inputs.sequences,
        "slots": inputs.slots,
        "length": length,
        "key_heads": key_heads,
        "value_heads": value_heads,
        "group": value_heads // key_heads,
        "key_dim": keys,
        "value_dim": values,
        "scale": scale,
        "is_half": inputs.q.dtype == torch.float16,
        "channel_decay": inputs.channel_decay,
        "channel_gates": inputs.w is not None,
        "normalize": normalize,
    }
    tensors |= {name: _dense(tensor) for name, tensor in inputs._asdict().items()}
    device = inputs.q.device
    _library.library_for(device).run(settings, tensors, device, backward=backward)


def _for_the_reverse_scan(inputs: Inputs, saved: list[Tensor], d_o: Tensor) -> dict[str, Tensor]:
    require_shape("the gradient of o", d_o, inputs.v.shape)
    kept = dict(zip(_Results._fields[2:], map(_dense, saved), strict=True))
    if kept["states"].ndim == 1:
        raise RuntimeError("assay_gdn::forward was told that no backward would follow")
    return kept | {
        "d_o": _dense(d_o.to(inputs.v.dtype)),
        "d_states": torch.empty_like(kept["states"]),
        "peaks": d_o.new_empty((inputs.slots, inputs.v.shape[2]), dtype=torch.float32),
        "loss_scales": d_o.new_empty(inputs.state_shape[:2], dtype=torch.float32),
    }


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
) -> _Seven:
    inputs = Inputs(q, k, v, g, b, w, initial_state, offsets)
    inputs.check()
    results = _new_results(inputs, want_state, for_backward)
    _launch(inputs, scale, normalize, False, **results._asdict())
    return (*results,)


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
    saved: list[Tensor],
    d_o: Tensor,
    d_final_state: Tensor | None,
) -> _Seven:
    inputs = Inputs(q, k, v, g, b, w, initial_state, offsets)
    inputs.check()
    gradients = _new_gradients(inputs)
    parts = gradients.d_q, gradients.d_k
    if q.shape[2] != v.shape[2]:
        shape = *v.shape[:3], q.shape[3]
        parts = q.new_empty(shape), q.new_empty(shape)
    _launch(
        inputs,
        scale,
        normalize,
        True,
        **_for_the_reverse_scan(inputs, saved, d_o),
        **gradients._asdict(),
        d_final_state=_dense(d_final_state),
        d_q_parts=parts[0],
        d_k_parts=parts[1],
    )
    return (*gradients,)


def gradient_of_initial_state(
    inputs: Inputs, scale: float, normalize: bool, saved: list[Tensor], d_o: Tensor
) -> Tensor:
    """Through the output alone. It runs only the reverse scan."""
    d_state = inputs.q.new_empty(inputs.state_shape, dtype=torch.float32)
    tensors = _for_the_reverse_scan(inputs, saved, d_o)
    d_v = inputs.v.new_empty(inputs.v.shape)
    _launch(inputs, scale, normalize, True, **tensors, d_v=d_v, d_initial_state=d_state)
    return d_state


_TENSORS = len(Inputs._fields)


@forward.register_fake
def _trace_forward(*arguments: Any) -> _Seven:
    inputs = Inputs(*arguments[:_TENSORS])
    inputs.check()
    return (*_new_results(inputs, *arguments[-2:]),)


@backward.register_fake
def _trace_backward(*arguments: Any) -> _Seven:
    return (*_new_gradients(Inputs(*arguments[:_TENSORS])),)


def _remember(ctx: Any, inputs: tuple[Any, ...], output: _Seven) -> None:
    ctx.scale, ctx.normalize, ctx.want_state, _ = inputs[_TENSORS:]
    ctx.save_for_backward(*inputs[:_TENSORS], *output[2:])
    ctx.mark_non_differentiable(*output[2:])
    # Or autograd would fill a gradient with zeros for each tensor that is only saved.
    ctx.set_materialize_grads(False)


def _differentiate(
    ctx: Any, d_o: Tensor | None, d_final_state: Tensor | None, *_: Tensor | None
) -> tuple[Tensor | None, ...]:
    tensors = ctx.saved_tensors
    inputs = Inputs(*tensors[:_TENSORS])
    gradients = backward(
        *inputs,
        ctx.scale,
        ctx.normalize,
        list(tensors[_TENSORS:]),
        torch.zeros_like(inputs.v) if d_o is None else d_o,
        d_final_state if ctx.want_state else None,
    )
    given = (None if x is None else d_x for x, d_x in zip(inputs[:-1], gradients, strict=True))
    return *given, None, None, None, None, None


forward.register_autograd(_differentiate, setup_context=_remember)
