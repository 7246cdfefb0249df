"""A program for each row, which reads no further than the row's length."""

import torch
import triton
import triton.language as tl


@triton.jit
def ragged_mean(x_ptr, length_ptr, out_ptr, N, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    cols = tl.arange(0, BLOCK)
    length = tl.load(length_ptr + row)
    x = tl.load(x_ptr + row * N + cols, mask=cols < length, other=0.0)
    tl.store(out_ptr + row, tl.sum(x, dtype=tl.float32) / tl.maximum(length, 1))


class ModelNew(torch.nn.Module):
    def forward(self, x, lengths):
        M, N = x.shape
        out = x.new_empty(M)
        ragged_mean[(M,)](x.contiguous(), lengths.contiguous(), out, N, triton.next_power_of_2(N))
        return out
