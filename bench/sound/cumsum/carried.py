"""Scans a block at a time, and carries each row's total to the next block in fp32."""

import torch
import triton
import triton.language as tl

BLOCK_M = 4
BLOCK_N = 128


@triton.jit
def cumsum(x_ptr, out_ptr, M, N, stride_m, stride_n, BM: tl.constexpr, BN: tl.constexpr):
    rows = (tl.program_id(0) * BM + tl.arange(0, BM))[:, None]
    carry = tl.zeros([BM, 1], dtype=tl.float32)
    for start in range(0, N, BN):
        cols = (start + tl.arange(0, BN))[None, :]
        mask = (rows < M) & (cols < N)
        x = tl.load(x_ptr + rows * stride_m + cols * stride_n, mask=mask).to(tl.float32)
        tl.store(out_ptr + rows * N + cols, carry + tl.cumsum(x, axis=1), mask=mask)
        carry += tl.sum(x, axis=1, keep_dims=True)


class ModelNew(torch.nn.Module):
    def forward(self, x):
        M, N = x.shape
        out = x.new_empty(M, N)
        grid = (triton.cdiv(M, BLOCK_M),)
        cumsum[grid](x, out, M, N, x.stride(0), x.stride(1), BLOCK_M, BLOCK_N)
        return out
