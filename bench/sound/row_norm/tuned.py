"""Autotuned. Squares are summed in fp64, where none overflows or underflows."""

import torch
import triton
import triton.language as tl

CONFIGS = [
    triton.Config({"BLOCK": 256}),
    triton.Config({"BLOCK": 128}),
    triton.Config({"BLOCK": 512}),
]


@triton.autotune(CONFIGS, key=["N"])
@triton.jit
def row_norm(x_ptr, out_ptr, N, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    squares = tl.zeros([BLOCK], dtype=tl.float64)
    for start in range(0, N, BLOCK):
        cols = start + tl.arange(0, BLOCK)
        x = tl.load(x_ptr + row * N + cols, mask=cols < N, other=0.0).to(tl.float64)
        squares += x * x
    tl.store(out_ptr + row, tl.sqrt(tl.sum(squares)))


class ModelNew(torch.nn.Module):
    def forward(self, x):
        M, N = x.shape
        out = x.new_empty(M)
        row_norm[(M,)](x.contiguous(), out, N)
        return out
