"""Each program walks down a strip of columns, with one fp32 partial sum a lane."""

import torch
import triton
import triton.language as tl

BLOCK_M = 128
BLOCK_N = 32


@triton.jit
def column_mean(x_ptr, out_ptr, M, N, stride_m, stride_n, BM: tl.constexpr, BN: tl.constexpr):
    cols = tl.program_id(0) * BN + tl.arange(0, BN)
    col_ok = cols < N
    partial = tl.zeros([BM, BN], dtype=tl.float32)
    for start in range(0, M, BM):
        rows = start + tl.arange(0, BM)
        mask = (rows[:, None] < M) & col_ok[None, :]
        offsets = rows[:, None] * stride_m + cols[None, :] * stride_n
        partial += tl.load(x_ptr + offsets, mask=mask, other=0.0)
    tl.store(out_ptr + cols, tl.sum(partial, axis=0) / M, mask=col_ok)


class ModelNew(torch.nn.Module):
    def forward(self, x):
        M, N = x.shape
        out = x.new_empty(N)
        grid = (triton.cdiv(N, BLOCK_N),)
        column_mean[grid](x, out, M, N, x.stride(0), x.stride(1), BLOCK_M, BLOCK_N)
        return out
