"""The first of equal maxima. As in PyTorch, NaN is greater than any number."""

import torch
import triton
import triton.language as tl


@triton.jit
def argmax(x_ptr, out_ptr, N, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    cols = tl.arange(0, BLOCK)
    x = tl.load(x_ptr + row * N + cols, mask=cols < N, other=-float("inf"))
    is_nan = x != x
    is_best = tl.where(tl.max(is_nan.to(tl.int32)) == 0, x == tl.max(x), is_nan)
    tl.store(out_ptr + row, tl.min(tl.where(is_best, cols, N)))


class ModelNew(torch.nn.Module):
    def forward(self, x):
        M, N = x.shape
        out = x.new_empty(M, dtype=torch.int64)
        argmax[(M,)](x.contiguous(), out, N, triton.next_power_of_2(N))
        return out
