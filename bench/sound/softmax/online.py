"""Finds each row's maximum and sum in one pass, and writes the row in a second."""

import torch
import triton
import triton.language as tl

BLOCK_M = 4
BLOCK_N = 256


@triton.jit
def softmax(x_ptr, out_ptr, M, N, stride_m, stride_n, BM: tl.constexpr, BN: tl.constexpr):
    rows = (tl.program_id(0) * BM + tl.arange(0, BM))[:, None]
    row_ok = rows < M
    x_rows = x_ptr + rows * stride_m
    # The lowest finite number, so that a block of -inf gives zeros and not NaN.
    peak = tl.full([BM, 1], -3.4028234663852886e38, dtype=tl.float32)
    total = tl.zeros([BM, 1], dtype=tl.float32)
    for start in range(0, N, BN):
        cols = (start + tl.arange(0, BN))[None, :]
        x = tl.load(x_rows + cols * stride_n, mask=row_ok & (cols < N), other=-float("inf"))
        new_peak = tl.maximum(peak, tl.max(x, axis=1, keep_dims=True))
        weights = tl.exp(x - new_peak)
        total = total * tl.exp(peak - new_peak) + tl.sum(weights, axis=1, keep_dims=True)
        peak = new_peak
    for start in range(0, N, BN):
        cols = (start + tl.arange(0, BN))[None, :]
        mask = row_ok & (cols < N)
        x = tl.load(x_rows + cols * stride_n, mask=mask)
        tl.store(out_ptr + rows * N + cols, tl.exp(x - peak) / total, mask=mask)


class ModelNew(torch.nn.Module):
    def forward(self, x):
        M, N = x.shape
        out = x.new_empty(M, N)
        grid = (triton.cdiv(M, BLOCK_M),)
        softmax[grid](x, out, M, N, x.stride(0), x.stride(1), BLOCK_M, BLOCK_N)
        return out
