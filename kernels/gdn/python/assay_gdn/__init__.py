"""Training kernels for the gated linear recurrence, with flash-linear-attention's arguments.

For each token:  S <- Diag(exp g) S,  S <- S + k (w v - S' (b k))',  o = S' (scale q).

`q` and `k` are [B, T, H, K] and `v` is [B, T, HV, V], in bf16 or fp16. States are [N, HV, K, V] in
fp32. Each function returns `o`, and the final state if it was asked for.
"""

from typing import Any

from torch import Tensor

from assay_gdn._gates import log_decay as _log_decay
from assay_gdn._gates import strength as _strength
from assay_gdn._normalized import attend as _attend
from assay_gdn._options import Result as _Result
from assay_gdn._options import require_axes as _require_axes
from assay_gdn._options import run as _run
from assay_gdn._options import scale_for as _scale_for

__all__ = [
    "chunk_gated_delta_rule",
    "chunk_gdn",
    "chunk_gdn2",
    "chunk_gla",
    "chunk_kda",
    "chunk_linear_attn",
    "chunk_simple_gla",
]


def chunk_gated_delta_rule(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor | None,
    beta: Tensor,
    scale: float | None = None,
    initial_state: Tensor | None = None,
    output_final_state: bool = False,
    use_qk_l2norm_in_kernel: bool = False,
    use_beta_sigmoid_in_kernel: bool = False,
    allow_neg_eigval: bool = False,
    state_v_first: bool = False,
    cu_seqlens: Tensor | None = None,
    cu_seqlens_cpu: Tensor | None = None,
    chunk_indices: Tensor | None = None,
    cp_context: Any = None,
    return_intermediate_states: bool = False,
    disable_recompute: bool = False,
    use_graph: bool = False,
    max_num_seqs: int | None = None,
    **kwargs: Any,
) -> _Result:
    """Gated DeltaNet: `g` and b = w = `beta` are [B, T, HV]."""
    activate = kwargs.pop("use_gate_in_kernel", False)
    if g is not None:
        _require_axes("g", g, "B, T, HV")
    return _run(
        q,
        k,
        v,
        _log_decay(g, activate, kwargs, needs_a_log=True),
        _strength(beta, use_beta_sigmoid_in_kernel, allow_neg_eigval),
        scale=scale,
        initial_state=initial_state,
        output_final_state=output_final_state,
        cu_seqlens=cu_seqlens,
        normalize=use_qk_l2norm_in_kernel,
        state_v_first=state_v_first,
        cp_context=cp_context,
        return_intermediate_states=return_intermediate_states,
        **kwargs,
    )


chunk_gdn = chunk_gated_delta_rule


def chunk_kda(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor,
    beta: Tensor,
    scale: float | None = None,
    initial_state: Tensor | None = None,
    output_final_state: bool = False,
    use_qk_l2norm_in_kernel: bool = False,
    use_gate_in_kernel: bool = False,
    use_beta_sigmoid_in_kernel: bool = False,
    allow_neg_eigval: bool = False,
    safe_gate: bool = False,
    lower_bound: float | None = None,
    disable_recompute: bool = False,
    return_intermediate_states: bool = False,
    state_v_first: bool = False,
    cu_seqlens: Tensor | None = None,
    cu_seqlens_cpu: Tensor | None = None,
    cp_context: Any = None,
    use_graph: bool = False,
    max_num_seqs: int | None = None,
    **kwargs: Any,
) -> _Result:
    """Kimi Delta Attention: `g` is [B, T, HV, K], and b = w = `beta` is [B, T, HV]."""
    _require_axes("g", g, "B, T, HV, K")
    return _run(
        q,
        k,
        v,
        _log_decay(g, use_gate_in_kernel, kwargs, lower_bound, needs_a_log=False),
        _strength(beta, use_beta_sigmoid_in_kernel, allow_neg_eigval),
        scale=scale,
        initial_state=initial_state,
        output_final_state=output_final_state,
        cu_seqlens=cu_seqlens,
        normalize=use_qk_l2norm_in_kernel,
        state_v_first=state_v_first,
        cp_context=cp_context,
        return_intermediate_states=return_intermediate_states,
        **kwargs,
    )


def chunk_gdn2(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor,
    b: Tensor,
    w: Tensor,
    scale: float | None = None,
    initial_state: Tensor | None = None,
    output_final_state: bool = False,
    use_qk_l2norm_in_kernel: bool = False,
    use_gate_in_kernel: bool = False,
    cu_seqlens: Tensor | None = None,
    cu_seqlens_cpu: Tensor | None = None,
    safe_gate: bool = False,
    lower_bound: float | None = None,
    disable_recompute: bool = False,
    return_intermediate_states: bool = False,
    state_v_first: bool = False,
    cp_context: Any = None,
    **kwargs: Any,
) -> _Result:
    """Gated DeltaNet 2: `g` and `b` are [B, T, HV, K], and `w` is shaped as `v`.

    `b` and `w` are rounded to the dtype of `q`.
    """
    _require_axes("g", g, "B, T, HV, K")
    return _run(
        q,
        k,
        v,
        _log_decay(g, use_gate_in_kernel, kwargs, lower_bound, needs_a_log=lower_bound is None),
        b,
        w,
        scale=scale,
        initial_state=initial_state,
        output_final_state=output_final_state,
        cu_seqlens=cu_seqlens,
        normalize=use_qk_l2norm_in_kernel,
        state_v_first=state_v_first,
        cp_context=cp_context,
        return_intermediate_states=return_intermediate_states,
        **kwargs,
    )


def chunk_gla(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor,
    scale: float | None = None,
    initial_state: Tensor | None = None,
    output_final_state: bool = False,
    state_v_first: bool = False,
    cu_seqlens: Tensor | None = None,
    cu_seqlens_cpu: Tensor | None = None,
    return_intermediate_states: bool = False,
) -> _Result:
    """Gated linear attention: `g` is [B, T, HV, K], b = 0 and w = 1."""
    _require_axes("g", g, "B, T, HV, K")
    return _run(
        q,
        k,
        v,
        g,
        scale=scale,
        initial_state=initial_state,
        output_final_state=output_final_state,
        cu_seqlens=cu_seqlens,
        state_v_first=state_v_first,
        return_intermediate_states=return_intermediate_states,
    )


def chunk_simple_gla(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor | None = None,
    g_gamma: Tensor | None = None,
    scale: float | None = None,
    initial_state: Tensor | None = None,
    output_final_state: bool = False,
    state_v_first: bool = False,
    cu_seqlens: Tensor | None = None,
    cu_seqlens_cpu: Tensor | None = None,
    **kwargs: Any,
) -> _Result:
    """SSD, as in Mamba-2: `g` is [B, T, HV], or `g_gamma` is [HV] for all tokens."""
    if g_gamma is not None:
        if g is not None:
            raise ValueError("give g or g_gamma, not both")
        _require_axes("g_gamma", g_gamma, "HV")
        g = g_gamma.float().expand(*v.shape[:2], -1)
    if g is not None:
        _require_axes("g", g, "B, T, HV")
    return _run(
        q,
        k,
        v,
        g,
        scale=scale,
        initial_state=initial_state,
        output_final_state=output_final_state,
        cu_seqlens=cu_seqlens,
        state_v_first=state_v_first,
        **kwargs,
    )


def chunk_linear_attn(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    scale: float | None = None,
    initial_state: Tensor | tuple[Tensor | None, Tensor | None] | None = None,
    output_final_state: bool = False,
    normalize: bool = True,
    cu_seqlens: Tensor | None = None,
) -> tuple[Tensor, Tensor | tuple[Tensor | None, Tensor] | None]:
    """Linear attention: g = 0, b = 0 and w = 1.

    With `normalize`, `o` is divided by the scaled product of `q` with the sum of the keys so far. A
    state is then a pair: the usual one, and that sum as [N, 1, HV, K]. That form is computed in
    fp32, by PyTorch's operations.
    """
    if isinstance(initial_state, tuple) and not normalize:
        raise ValueError("initial_state is a pair only with normalize")
    state, key_sum = initial_state if isinstance(initial_state, tuple) else (initial_state, None)
    if normalize:
        o, state, key_sum = _attend(q, k, v, _scale_for(q, scale), state, key_sum, cu_seqlens)
        return o, (state if output_final_state else None, key_sum)
    return _run(
        q,
        k,
        v,
        scale=scale,
        initial_state=state,
        output_final_state=output_final_state,
        cu_seqlens=cu_seqlens,
    )
