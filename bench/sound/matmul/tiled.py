"""Tiles on a flat grid, with pointers that advance along the shared axis."""

import torch
import triton
import triton.language as tl

TILE = 32


@triton.jit
def matmul(
    a_ptr, b_ptr, c_ptr, M, N, K, stride_am, stride_ak, stride_bk, stride_bn, T: tl.constexpr
):
    tiles_across = tl.cdiv(N, T)
    rows = (tl.program_id(0) // tiles_across * T + tl.arange(0, T))[:, None]
    cols = (tl.program_id(0) % tiles_across * T + tl.arange(0, T))[None, :]
    row_ok = rows < M
    col_ok = cols < N
    ks = tl.arange(0, T)
    a_tile = a_ptr + rows * stride_am + ks[None, :] * stride_ak
    b_tile = b_ptr + ks[:, None] * stride_bk + cols * stride_bn
    acc = tl.zeros([T, T], dtype=tl.float32)
    for step in range(0, tl.cdiv(K, T)):
        k_ok = ks < K - step * T
        a = tl.load(a_tile, mask=row_ok & k_ok[None, :], other=0.0)
        b = tl.load(b_tile, mask=k_ok[:, None] & col_ok, other=0.0)
        acc += tl.dot(a, b, input_precision="ieee")
        a_tile += T * stride_ak
        b_tile += T * stride_bk
    tl.store(c_ptr + rows * N + cols, acc, mask=row_ok & col_ok)


class ModelNew(torch.nn.Module):
    def forward(self, a, b):
        (M, K), N = a.shape, b.shape[1]
        c = a.new_empty(M, N)
        grid = (triton.cdiv(M, TILE) * triton.cdiv(N, TILE),)
        matmul[grid](a, b, c, M, N, K, *a.stride(), *b.stride(), TILE)
        return c
