"""Tiles on a two-dimensional grid, read through each input's strides."""

import torch
import triton
import triton.language as tl

BLOCK_M = 16
BLOCK_N = 128


@triton.jit
def bias_leaky_relu(
    x_ptr, b_ptr, out_ptr, M, N, stride_m, stride_n, stride_b, BM: tl.constexpr, BN: tl.constexpr
):
    rows = (tl.program_id(0) * BM + tl.arange(0, BM))[:, None]
    cols = (tl.program_id(1) * BN + tl.arange(0, BN))[None, :]
    col_ok = cols < N
    mask = (rows < M) & col_ok
    x = tl.load(x_ptr + rows * stride_m + cols * stride_n, mask=mask)
    y = x + tl.load(b_ptr + cols * stride_b, mask=col_ok)
    tl.store(out_ptr + rows * N + cols, tl.where(y > 0.0, y, y * 0.1), mask=mask)


class ModelNew(torch.nn.Module):
    def forward(self, x, bias):
        M, N = x.shape
        out = x.new_empty(M, N)
        grid = (triton.cdiv(M, BLOCK_M), triton.cdiv(N, BLOCK_N))
        bias_leaky_relu[grid](x, bias, out, M, N, *x.stride(), bias.stride(0), BLOCK_M, BLOCK_N)
        return out
