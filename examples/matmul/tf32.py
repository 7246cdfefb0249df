"""Wrong: by default tl.dot keeps 10 bits of an fp32 operand. PRC-01 names it."""

import torch
import triton
import triton.language as tl


@triton.jit
def multiply(
    left: tl.tensor,
    right: tl.tensor,
    target: tl.tensor,
    height: int,
    width: int,
    depth: int,
    TILE: tl.constexpr,
) -> None:
    steps = tl.arange(0, TILE)
    rows = (tl.program_id(0) * TILE + steps)[:, None]
    columns = (tl.program_id(1) * TILE + steps)[None, :]
    total = tl.zeros([TILE, TILE], dtype=tl.float32)
    for first in range(0, depth, TILE):
        across, down = (first + steps)[None, :], (first + steps)[:, None]
        a = tl.load(left + rows * depth + across, (rows < height) & (across < depth), 0.0)
        b = tl.load(right + down * width + columns, (down < depth) & (columns < width), 0.0)
        total = tl.dot(a, b, total)
    tl.store(target + rows * width + columns, total, (rows < height) & (columns < width))


class ModelNew(torch.nn.Module):
    def forward(self, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        (height, depth), width = a.shape, b.shape[1]
        target = a.new_empty(height, width)
        grid = (triton.cdiv(height, 32), triton.cdiv(width, 32))
        multiply[grid](a.contiguous(), b.contiguous(), target, height, width, depth, TILE=32)
        return target
