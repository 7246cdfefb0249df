"""A program for each row, which adds it to fp32 sums with atomics."""

import torch
import triton
import triton.language as tl


@triton.jit
def scatter(rows_ptr, index_ptr, sums_ptr, N, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    cols = tl.arange(0, BLOCK)
    mask = cols < N
    terms = tl.load(rows_ptr + row * N + cols, mask=mask)
    tl.atomic_add(sums_ptr + tl.load(index_ptr + row) * N + cols, terms, mask=mask)


class ModelNew(torch.nn.Module):
    def forward(self, table, index, rows):
        M, N = rows.shape
        sums = table.new_zeros(table.shape, dtype=torch.float32)
        scatter[(M,)](rows.contiguous(), index.contiguous(), sums, N, triton.next_power_of_2(N))
        return (table + sums).to(table.dtype)
