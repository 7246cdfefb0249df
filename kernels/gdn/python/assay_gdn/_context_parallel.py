"""Carries a sequence's state across the ranks of fla's `cp_context`, exactly.

A rank's piece of a sequence gives S_out = M S_in + B, and dS_in = M' dS_out + C. The ranks find
their M, B and C side by side, exchange them, and then run from their true starts.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import torch
from torch import Tensor, distributed

from assay_gdn import _operators, _passes
from assay_gdn._inputs import Inputs


class _Part(NamedTuple):
    """A stretch of this rank's tokens. Ranks have one each, or two in the zigzag layout."""

    # Among all ranks' parts, in the order of their tokens.
    place: int
    # Of the rank's sequences.
    first: int
    last: int
    # How many parts before it hold its first sequence, and how many after it its last.
    before: int
    after: int


class _Chain:
    def __init__(self, context: Any) -> None:
        if context.pre_num_ranks_dev is not None:
            raise NotImplementedError("assay_gdn does not support a cp_context for CUDA graphs")
        self._group = context.group
        self._ranks = distributed.get_world_size(self._group)
        rank, last = distributed.get_rank(self._group), len(context.cu_seqlens) - 2
        if context.layout == "contiguous":
            self.parts = [_Part(rank, 0, last, context.pre_num_ranks, context.post_num_ranks)]
            return
        front, back = zip(
            context.pre_num_ranks_by_part, context.post_num_ranks_by_part, strict=True
        )
        middle = context.front_num_seqs
        self.parts = [
            _Part(rank, 0, middle - 1, *front),
            _Part(2 * self._ranks - 1 - rank, middle, last, *back),
        ]

    @property
    def passes_a_state_through(self) -> bool:
        return any(part.first == part.last and part.before and part.after for part in self.parts)

    def gathered(self, own: Tensor) -> list[Tensor]:
        """From one entry for each of this rank's parts, to one for each place."""
        ranks = [torch.empty_like(own) for _ in range(self._ranks)]
        distributed.all_gather(ranks, own, self._group)
        return [parts[0] for parts in ranks] + [x for parts in ranks[::-1] for x in parts[1:]]


def _folded(places: Iterable[int], matrices: list[Tensor], sums: list[Tensor]) -> Tensor:
    """In fp64, since the caller may have let fp32 products be TF32."""
    first, *others = places
    state = sums[first].double()
    for place in others:
        state = matrices[place].double() @ state + sums[place]
    return state


def _summaries(inputs: Inputs, chain: _Chain, normalize: bool) -> Tensor:
    """M beside B, for the last sequence of each part. One that no rank needs is left as zeros."""

    def final_states(given: Inputs) -> Tensor:
        states = _operators.forward(*given, 1.0, normalize, True, False)[1]
        return torch.stack([states[part.last] for part in chain.parts])

    sequences, heads, keys, values = inputs.state_shape
    both = inputs.q.new_zeros((len(chain.parts), heads, keys, keys + values), dtype=torch.float32)
    if any(part.after for part in chain.parts):
        both[..., keys:] = final_states(inputs)
    if chain.passes_a_state_through:
        zeros = inputs.v.new_zeros((*inputs.v.shape[:3], keys))
        identity = torch.eye(keys, dtype=both.dtype, device=both.device)
        start = identity.expand(sequences, heads, keys, keys)
        w = None if inputs.w is None else zeros
        both[..., :keys] = final_states(inputs._replace(v=zeros, w=w, initial_state=start))
    return both


class _Linked(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, chain: _Chain, scale: float, normalize: bool, *tensors: Any) -> Tensor:
        inputs = Inputs(*tensors)
        keys = inputs.q.shape[3]
        summaries = chain.gathered(_summaries(inputs, chain, normalize))
        matrices, sums = [x[..., :keys] for x in summaries], [x[..., keys:] for x in summaries]
        starts = inputs.q.new_zeros(inputs.state_shape, dtype=torch.float32)
        for part in chain.parts:
            if part.before:
                earlier = range(part.place - part.before, part.place)
                starts[part.first] = _folded(earlier, matrices, sums)
        inputs = inputs._replace(initial_state=starts)
        trains = any(ctx.needs_input_grad)
        o, _, saved = _operators.forward(*inputs, scale, normalize, False, trains)
        ctx.chain, ctx.settings = chain, (scale, normalize)
        ctx.save_for_backward(*inputs, saved, torch.stack(matrices))
        result: Tensor = o
        return result

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, d_o: Tensor) -> tuple[Tensor | None, ...]:
        *tensors, saved, matrices = ctx.saved_tensors
        inputs = Inputs(*tensors)
        parts, (scale, normalize) = ctx.chain.parts, ctx.settings
        d_ends = d_starts = inputs.q.new_zeros(inputs.state_shape, dtype=torch.float32)
        if any(part.before for part in parts):
            d_starts = _passes.gradient_of_initial_state(inputs, scale, normalize, saved, d_o)
        sums = ctx.chain.gathered(torch.stack([d_starts[part.first] for part in parts]))
        for part in parts:
            if part.after:
                later = range(part.place + part.after, part.place, -1)
                d_ends[part.last] = _folded(later, list(matrices.mT), sums)
        gradients = _passes.backward(inputs, scale, normalize, saved, d_o, d_ends)
        return None, None, None, *gradients[:-1], None, None


def across_ranks(inputs: Inputs, context: Any, scale: float, normalize: bool) -> Tensor:
    """Every rank of the group must call it, and its backward."""
    inputs.check()
    linked: Any = _Linked
    o: Tensor = linked.apply(_Chain(context), scale, normalize, *inputs)
    return o
