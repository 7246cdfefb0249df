"""A program for each row, which reads only what the row keeps."""

import torch
import triton
import triton.language as tl


@triton.jit
def masked_softmax(x_ptr, keep_ptr, out_ptr, N, BLOCK: tl.constexpr):
    cols = tl.arange(0, BLOCK)
    offsets, mask = tl.program_id(0) * N + cols, cols < N
    keep = tl.load(keep_ptr + offsets, mask=mask, other=0)
    x = tl.load(x_ptr + offsets, mask=keep, other=-float("inf"))
    weights = tl.exp(x - tl.max(x))
    any_kept = tl.max(keep.to(tl.int32)) > 0
    tl.store(out_ptr + offsets, tl.where(any_kept, weights / tl.sum(weights), 0.0), mask=mask)


class ModelNew(torch.nn.Module):
    def forward(self, x, keep):
        M, N = x.shape
        out = x.new_empty(M, N)
        masked_softmax[(M,)](x.contiguous(), keep.contiguous(), out, N, triton.next_power_of_2(N))
        return out
