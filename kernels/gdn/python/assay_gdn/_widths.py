"""Fits other head sizes to the kernels, which take multiples of 8 and only so many key channels."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from assay_gdn._inputs import PIECE, Inputs

Run = Callable[[Inputs], tuple[Tensor, Tensor | None]]


def at_any_width(run: Run, inputs: Inputs) -> tuple[Tensor, Tensor | None]:
    """Channels of zeros change no product and no norm."""
    if inputs.q.ndim != 4 or inputs.v.ndim != 4 or inputs.fits_the_kernels:
        return run(inputs)
    inputs.check_shapes()
    keys, values = inputs.q.shape[3], inputs.v.shape[3]
    # Without the delta rule each row of the state is on its own, so keys may be taken in parts.
    starts = range(0, keys, inputs.most_keys)
    parts = [run(_padded(inputs, start, start + inputs.most_keys)) for start in starts]
    o, state = parts[0]
    if len(parts) > 1:
        o = torch.stack([part[0] for part in parts]).sum(0)
        states = [part[1] for part in parts if part[1] is not None]
        state = torch.cat(states, -2) if states else None
    state = None if state is None else state[..., :keys, :values].contiguous()
    return o[..., :values].contiguous(), state


def _padded(inputs: Inputs, start: int, end: int) -> Inputs:
    def pad(x: Tensor) -> Tensor:
        return functional.pad(x, (0, -x.shape[-1] % PIECE)) if x.shape[-1] % PIECE else x

    def by_key(x: Tensor | None) -> Tensor | None:
        return x if x is None or x.ndim < 4 else pad(x[..., start:end])

    q, k, v, g, b, w, state, offsets = inputs
    return Inputs(
        pad(q[..., start:end]),
        pad(k[..., start:end]),
        pad(v),
        by_key(g),
        by_key(b),
        None if w is None else pad(w),
        None if state is None else pad(pad(state).mT[..., start:end]).mT,
        offsets,
    )
