"""An online softmax over blocks of keys. The head is tiled too, so it may have any size."""

import torch
import triton
import triton.language as tl

BLOCK_M = 32
BLOCK_N = 32
BLOCK_D = 64


@triton.jit
def attention(
    q_ptr,
    k_ptr,
    v_ptr,
    out_ptr,
    M,
    N,
    D,
    scale,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BD: tl.constexpr,
):
    batch = tl.program_id(0)
    rows = (tl.program_id(1) * BM + tl.arange(0, BM))[:, None]
    cols = (tl.program_id(2) * BD + tl.arange(0, BD))[None, :]
    row_ok = rows < M
    col_ok = cols < D
    query_starts = (batch * M + rows) * D

    # The lowest finite number, so that a block of -inf gives zeros and not NaN.
    peak = tl.full([BM, 1], -3.4028234663852886e38, dtype=tl.float32)
    total = tl.zeros([BM, 1], dtype=tl.float32)
    acc = tl.zeros([BM, BD], dtype=tl.float32)
    for start in range(0, N, BN):
        keys = start + tl.arange(0, BN)
        key_ok = keys < N
        key_starts = (batch * N + keys) * D
        scores = tl.zeros([BM, BN], dtype=tl.float32)
        for depth in range(0, D, BD):
            ds = depth + tl.arange(0, BD)
            d_ok = ds < D
            q = tl.load(q_ptr + query_starts + ds[None, :], mask=row_ok & d_ok[None, :], other=0.0)
            k_mask = d_ok[:, None] & key_ok[None, :]
            k = tl.load(k_ptr + key_starts[None, :] + ds[:, None], mask=k_mask, other=0.0)
            scores += tl.dot(q, k, input_precision="ieee")
        scores = tl.where(key_ok[None, :], scores * scale, -float("inf"))

        new_peak = tl.maximum(peak, tl.max(scores, axis=1, keep_dims=True))
        shrink = tl.exp(peak - new_peak)
        weights = tl.exp(scores - new_peak)
        total = total * shrink + tl.sum(weights, axis=1, keep_dims=True)
        v = tl.load(v_ptr + key_starts[:, None] + cols, mask=key_ok[:, None] & col_ok, other=0.0)
        acc = acc * shrink + tl.dot(weights.to(v.dtype), v, input_precision="ieee")
        peak = new_peak
    tl.store(out_ptr + query_starts + cols, acc / total, mask=row_ok & col_ok)


class ModelNew(torch.nn.Module):
    def forward(self, q, k, v):
        q, k, v = q.contiguous(), k.contiguous(), v.contiguous()
        (batches, M, D), N = q.shape, k.shape[1]
        out = q.new_empty(batches, M, D)
        grid = (batches, triton.cdiv(M, BLOCK_M), triton.cdiv(D, BLOCK_D))
        attention[grid](q, k, v, out, M, N, D, D**-0.5, BLOCK_M, BLOCK_N, BLOCK_D)
        return out
