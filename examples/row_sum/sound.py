"""Right: another order of additions than PyTorch's, in fp32, is no fault."""

import torch
import triton
import triton.language as tl


@triton.jit
def add_up(source: tl.tensor, target: tl.tensor, width: int, BLOCK: tl.constexpr) -> None:
    row = tl.program_id(0)
    partial = tl.zeros([BLOCK], dtype=tl.float32)
    for first in range(0, width, BLOCK):
        columns = first + tl.arange(0, BLOCK)
        partial += tl.load(source + row * width + columns, mask=columns < width, other=0.0)
    tl.store(target + row, tl.sum(partial))


class ModelNew(torch.nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        rows, width = x.shape
        target = x.new_empty(rows)
        add_up[(rows,)](x.contiguous(), target, width, BLOCK=32)
        return target
