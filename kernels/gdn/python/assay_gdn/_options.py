"""What the six functions do around the kernels."""

from typing import Any

import torch
from torch import Tensor

from assay_gdn import _operators
from assay_gdn._context_parallel import across_ranks
from assay_gdn._inputs import Inputs
from assay_gdn._widths import at_any_width

Result = tuple[Tensor, Tensor | None]

# They tune fla's kernels, and change no result.
_WITHOUT_EFFECT = frozenset(
    {
        "chunk_indices",
        "chunk_size",
        "cu_seqlens_cpu",
        "disable_recompute",
        "max_num_seqs",
        "safe_gate",
        "use_graph",
    }
)
_UNSUPPORTED = frozenset({"head_first", "return_intermediate_states"})
# What the delta rule's functions take in their **kwargs.
KEYWORDS = _WITHOUT_EFFECT | {"A_log", "dt_bias", "transpose_state_layout", "use_gate_in_kernel"}


def run(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor | None = None,
    b: Tensor | None = None,
    w: Tensor | None = None,
    *,
    scale: float | None,
    initial_state: Tensor | None,
    output_final_state: bool,
    cu_seqlens: Tensor | None,
    normalize: bool = False,
    state_v_first: bool = False,
    cp_context: Any = None,
    **others: Any,
) -> Result:
    if "transpose_state_layout" in others:
        if state_v_first:
            raise ValueError("give state_v_first or transpose_state_layout, not both")
        state_v_first = others.pop("transpose_state_layout")
    for name, value in others.items():
        if name in _UNSUPPORTED and value:
            raise NotImplementedError(f"assay_gdn does not support {name}")
        if name not in _UNSUPPORTED and name not in _WITHOUT_EFFECT:
            raise TypeError(f"assay_gdn does not know the argument {name!r}")

    if initial_state is not None:
        initial_state = (initial_state.mT if state_v_first else initial_state).float()
    if b is not None and w is not None:
        b, w = b.to(q.dtype), w.to(q.dtype)
    if cp_context is not None:
        if initial_state is not None or output_final_state:
            raise ValueError("with cp_context there is no initial_state or final state")
        cu_seqlens = cp_context.cu_seqlens
    tensors = q, k, v, _readable(g, q.dtype), _readable(b, q.dtype), w, initial_state
    settings = scale_for(q, scale), bool(normalize)

    def launch(inputs: Inputs) -> Result:
        if cp_context is not None:
            return across_ranks(inputs, cp_context, *settings), None
        return _operators.call(inputs, *settings, bool(output_final_state))

    o, state = at_any_width(launch, Inputs(*tensors, cu_seqlens))
    return o, state.mT.contiguous() if state_v_first and state is not None else state


def scale_for(q: Tensor, scale: float | None) -> float:
    return float(max(q.shape[-1], 1) ** -0.5 if scale is None else scale)


def _readable(gate: Tensor | None, dtype: torch.dtype) -> Tensor | None:
    return gate if gate is None or gate.dtype == dtype else gate.float()


def require_axes(name: str, gate: Tensor, axes: str) -> None:
    """The kernels tell members apart by the number of a gate's axes."""
    if gate.ndim != len(axes.split(",")):
        raise ValueError(f"{name} must be [{axes}], not {list(gate.shape)}")
