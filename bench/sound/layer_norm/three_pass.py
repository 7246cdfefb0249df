"""One pass for the mean, one for the variance about it, and one to write the row."""

import torch
import triton
import triton.language as tl

BLOCK_M = 4
BLOCK_N = 256


@triton.jit
def layer_norm(
    x_ptr, w_ptr, b_ptr, out_ptr, M, N, stride_m, stride_n, eps, BM: tl.constexpr, BN: tl.constexpr
):
    rows = (tl.program_id(0) * BM + tl.arange(0, BM))[:, None]
    row_ok = rows < M
    lanes = tl.arange(0, BN)[None, :]
    x_rows = x_ptr + rows * stride_m

    sums = tl.zeros([BM, BN], dtype=tl.float32)
    for start in range(0, N, BN):
        cols = start + lanes
        sums += tl.load(x_rows + cols * stride_n, mask=row_ok & (cols < N), other=0.0)
    mean = tl.sum(sums, axis=1, keep_dims=True) / N

    squares = tl.zeros([BM, BN], dtype=tl.float32)
    for start in range(0, N, BN):
        cols = start + lanes
        mask = row_ok & (cols < N)
        centred = tl.where(mask, tl.load(x_rows + cols * stride_n, mask=mask) - mean, 0.0)
        squares += centred * centred
    rstd = tl.rsqrt(tl.sum(squares, axis=1, keep_dims=True) / N + eps)

    for start in range(0, N, BN):
        cols = start + lanes
        col_ok = cols < N
        mask = row_ok & col_ok
        x = tl.load(x_rows + cols * stride_n, mask=mask)
        w = tl.load(w_ptr + cols, mask=col_ok)
        b = tl.load(b_ptr + cols, mask=col_ok)
        tl.store(out_ptr + rows * N + cols, (x - mean) * rstd * w + b, mask=mask)


class ModelNew(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm = torch.nn.LayerNorm(width)

    def forward(self, x):
        M, N = x.shape
        out = x.new_empty(M, N)
        w, b, eps = self.norm.weight, self.norm.bias, self.norm.eps
        grid = (triton.cdiv(M, BLOCK_M),)
        layer_norm[grid](x, w, b, out, M, N, x.stride(0), x.stride(1), eps, BLOCK_M, BLOCK_N)
        return out
