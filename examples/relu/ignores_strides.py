"""Wrong: a sliced input is read as if it were contiguous. LAY-01 sees it."""

import torch
import triton
import triton.language as tl


@triton.jit
def relu(source: tl.tensor, target: tl.tensor, count: int, BLOCK: tl.constexpr) -> None:
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(source + offsets, mask=offsets < count)
    rectified = tl.maximum(values, 0.0, propagate_nan=tl.PropagateNan.ALL)
    tl.store(target + offsets, rectified, mask=offsets < count)


class ModelNew(torch.nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        target = torch.empty_like(x)
        relu[(triton.cdiv(x.numel(), 1024),)](x, target, x.numel(), BLOCK=1024)
        return target
