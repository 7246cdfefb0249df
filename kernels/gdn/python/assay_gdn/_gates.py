"""Makes g and beta from their raw values, for the options that end in `_in_kernel`."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from assay_gdn import _library
from assay_gdn._operators import is_traced

# Enough to fill a card. Each leaves two sums in the backward.
_MOST_THREADS = 2**18
_LEAST_TOKENS_EACH = 8


def _address(tensor: Tensor | None) -> int | None:
    return None if tensor is None else tensor.data_ptr()


def _formula(
    raw: Tensor, log_rate: Tensor | None, bias: Tensor | None, bound: float | None
) -> Tensor:
    """For PyTorch's tracers. A compiler fuses it itself."""
    x = raw.float() if bias is None else raw + bias
    rate = 1.0 if log_rate is None else log_rate.exp()
    return -rate * functional.softplus(x) if bound is None else bound * (rate * x).sigmoid()


class _Activated(torch.autograd.Function):
    """See Activation in src/problem.h."""

    @staticmethod
    def forward(
        ctx: Any, raw: Tensor, log_rate: Tensor | None, bias: Tensor | None, bound: float | None
    ) -> Tensor:
        ctx.save_for_backward(raw, log_rate, bias)
        ctx.bound = bound
        gate = torch.empty_like(raw, dtype=torch.float32)
        _library.library_for(raw.device).activate(_call_for(gate, raw, log_rate, bias, bound))
        return gate

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, d_gate: Tensor) -> tuple[Tensor | None, ...]:
        raw, log_rate, bias = ctx.saved_tensors
        parameters = log_rate, bias
        if is_traced((d_gate,)):
            return _through_formula(d_gate, (raw, log_rate, bias), ctx.bound)
        d_gate, d_raw = d_gate.contiguous(), torch.empty_like(raw)
        call = _call_for(d_gate, raw, *parameters, ctx.bound)
        shape = call.threads // call.width, *raw.shape[2:]
        parts = [None if x is None else x.new_empty(shape) for x in parameters]
        call.d_raw, call.d_log_rate, call.d_bias = map(_address, (d_raw, *parts))
        _library.library_for(raw.device).activate(call)
        pairs = zip(parts, parameters, strict=True)
        return d_raw, *(None if x is None else x.sum_to_size(of.shape) for x, of in pairs), None


def _through_formula(
    d_gate: Tensor, inputs: tuple[Any, Any, Any], bound: float | None
) -> tuple[Tensor | None, ...]:
    given = [x for x in inputs if x is not None and x.requires_grad]
    with torch.enable_grad():
        gradients = iter(torch.autograd.grad(_formula(*inputs, bound), given, d_gate))
    return *(next(gradients) if x is not None and x.requires_grad else None for x in inputs), None


def _call_for(
    gate: Tensor, raw: Tensor, log_rate: Tensor | None, bias: Tensor | None, bound: float | None
) -> _library.Activation:
    width, elements = math.prod(raw.shape[2:]), raw.numel()
    threads = min(_MOST_THREADS, elements // _LEAST_TOKENS_EACH)
    return _library.Activation(
        elements=elements,
        width=width,
        head_width=math.prod(raw.shape[3:]),
        threads=max(threads // width, 1) * width,
        bound=bound or 0,
        is_bounded=bound is not None,
        is_half=raw.dtype == torch.float16,
        raw=(raw.data_ptr(), raw.dtype == torch.float32),
        log_rate=_address(log_rate),
        bias=_address(bias),
        gate=gate.data_ptr(),
        device=raw.get_device(),
    )


def _activated(
    raw: Tensor, log_rate: Tensor | None, bias: Tensor | None, bound: float | None
) -> Tensor:
    if is_traced((raw, log_rate, bias)) or raw.numel() == 0:
        return _formula(raw, log_rate, bias, bound)
    if raw.dtype not in (torch.float16, torch.bfloat16):
        raw = raw.float()
    activated: Any = _Activated
    gate: Tensor = activated.apply(raw.contiguous(), log_rate, bias, bound)
    return gate


def _parameter(name: str, given: Tensor | None, g: Tensor, shape: tuple[int, ...]) -> Tensor | None:
    if given is None:
        return None
    if given.device != g.device:
        raise ValueError(f"{name} is on {given.device}, and g on {g.device}")
    if given.numel() != math.prod(shape):
        raise ValueError(f"{name} must have {math.prod(shape)} elements, not {given.numel()}")
    return given.float().contiguous().view(shape)


def log_decay(
    g: Tensor | None,
    activate: bool,
    options: dict[str, Any],
    lower_bound: float | None = None,
    *,
    needs_a_log: bool,
) -> Tensor | None:
    """Takes `A_log` and `dt_bias` out of the options. One that is absent counts as zeros."""
    a_log, bias = options.pop("A_log", None), options.pop("dt_bias", None)
    if not activate:
        return g
    if g is None:
        raise ValueError("use_gate_in_kernel needs g")
    if a_log is None and needs_a_log:
        raise ValueError("use_gate_in_kernel needs A_log")
    if a_log is not None and a_log.numel() == 1:
        a_log = a_log.reshape(1).expand(g.shape[2])
    a_log = _parameter("A_log", a_log, g, (g.shape[2], *[1] * (g.ndim - 3)))
    return _activated(g, a_log, _parameter("dt_bias", bias, g, g.shape[2:]), lower_bound)


def strength(beta: Tensor, activate: bool, up_to_two: bool) -> Tensor:
    if up_to_two and not activate:
        raise ValueError("allow_neg_eigval needs use_beta_sigmoid_in_kernel")
    return _activated(beta, None, None, 2.0 if up_to_two else 1.0) if activate else beta
