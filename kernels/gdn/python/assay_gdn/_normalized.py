"""Normalised linear attention, by chunks in fp32.

The kernels round the state and the output to 16 bits. Here both are sums that grow with the
sequence, and so leave fp16's range. The gradient of q is also a difference of two such sums, of
which 16 bits keep little unless the values' mean is zero.

As in the kernels, nothing waits for the device, and no sequence's numbers reach another's.
"""

import torch
from torch import Tensor
from torch.nn import functional

from assay_gdn._inputs import Inputs, require_shape

# A chunk's scores are then no larger than its state.
_CHUNK = 128
# fla's.
_EPSILON = 1e-10
_BAD_OFFSETS = "cu_seqlens must never fall, and must lie between 0 and the number of tokens"


class _Chunks:
    """Gives each sequence one chunk or more of its own, padded with zeros."""

    def __init__(self, inputs: Inputs) -> None:
        self._batch, self._length = inputs.q.shape[:2]
        self._is_packed = inputs.offsets is not None
        device, tokens = inputs.q.device, self._batch * self._length
        if inputs.offsets is None:
            offsets = torch.arange(self._batch + 1, device=device) * self._length
            self._most_each = max((self._length + _CHUNK - 1) // _CHUNK, 1)
            count = self._batch * self._most_each
        else:
            offsets = inputs.offsets.long()
            self._most_each = tokens // _CHUNK + 1
            count = tokens // _CHUNK + inputs.sequences
            is_sound = (offsets.diff() >= 0).all() & (offsets[0] >= 0) & (offsets[-1] <= tokens)
            torch._assert_async(is_sound, _BAD_OFFSETS)

        counts = ((offsets.diff() + _CHUNK - 1) // _CHUNK).clamp(min=1)
        ends = counts.cumsum(0)
        self.first, self.last = ends - counts, ends - 1
        chunks = torch.arange(count, device=device)
        # Chunks that are left over fall to the last sequence, past its end.
        owner = torch.searchsorted(self.first, chunks, right=True) - 1
        self._number = chunks - self.first[owner]

        # One more token stands for the padding, and one more row for the tokens in no sequence.
        starts = offsets[owner] + self._number * _CHUNK
        token = starts[:, None] + torch.arange(_CHUNK, device=device)
        self._token_of_row = token.where(token < offsets[owner + 1, None], tokens).flatten()
        rows = torch.arange(count * _CHUNK, device=device)
        unplaced = rows.new_full((tokens + 1,), count * _CHUNK)
        self._row_of_token = unplaced.scatter(0, self._token_of_row, rows)[:tokens]

    def split(self, x: Tensor) -> Tensor:
        """From [B, T, H, channels] to [chunks, H, _CHUNK, channels]."""
        rows = _take(x.flatten(0, 1), self._token_of_row)
        return torch.unflatten(rows, 0, (-1, _CHUNK)).transpose(1, 2)

    def join(self, x: Tensor) -> Tensor:
        tokens = _take(x.transpose(1, 2).flatten(0, 1), self._row_of_token)
        return torch.unflatten(tokens, 0, (self._batch, self._length))

    def running_sums(self, x: Tensor) -> Tensor:
        """Of [chunks, H, K, V], over each sequence's chunks."""
        if not self._is_packed:
            return torch.unflatten(x, 0, (self._batch, self._most_each)).cumsum(1).flatten(0, 1)
        step = 1
        while step < self._most_each:
            x = x + x.roll(step, 0).where(self._number[:, None, None, None] >= step, 0)
            step *= 2
        return x


def _take(rows: Tensor, indices: Tensor) -> Tensor:
    """The index past the last row gives zeros."""
    return functional.pad(rows, (0, 0, 0, 0, 0, 1)).index_select(0, indices)


def attend(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    scale: float,
    state: Tensor | None,
    key_sum: Tensor | None,
    offsets: Tensor | None,
) -> tuple[Tensor, Tensor, Tensor]:
    """The output, and the final state and sum of the keys."""
    inputs = Inputs(q, k, v, None, None, None, None if state is None else state.float(), offsets)
    inputs.check_shapes()
    sequences, heads, keys, _ = inputs.state_shape
    if state is None:
        state = q.new_zeros(inputs.state_shape)
    if key_sum is None:
        key_sum = q.new_zeros(sequences, 1, heads, keys)
    require_shape("the sum of the keys in initial_state", key_sum, (sequences, 1, heads, keys))

    chunks = _Chunks(inputs)
    with torch.autocast(q.device.type, enabled=False):
        group = heads // q.shape[2]
        queries, k = (chunks.split(x).float().repeat_interleave(group, 1) for x in (q, k))
        # With a last value channel of ones, that of the state is the sum of the keys, and that of
        # the output is the divisor.
        v = functional.pad(chunks.split(v).float(), (0, 1), value=1)
        initial = torch.cat([state.float(), key_sum.float()[:, 0, :, :, None]], -1)
        written = k.mT @ v
        starts = chunks.running_sums(written.roll(1, 0).index_copy(0, chunks.first, initial))
        sums = queries @ starts + (queries @ k.mT).tril() @ v
    o = sums[..., :-1] * (scale / (scale * sums[..., -1:] + _EPSILON))
    final = starts.index_select(0, chunks.last) + written.index_select(0, chunks.last)
    return (
        chunks.join(o.to(q.dtype)),
        final[..., :-1].contiguous(),
        final[:, None, :, :, -1].contiguous(),
    )
