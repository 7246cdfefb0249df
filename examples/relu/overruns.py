"""Wrong: the store has no mask, so a last block that is not full overruns. MEM-01 sees it."""

import torch
import triton
import triton.language as tl


@triton.jit
def relu(source: tl.tensor, target: tl.tensor, count: int, BLOCK: tl.constexpr) -> None:
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(source + offsets, mask=offsets < count)
    rectified = tl.maximum(values, 0.0, propagate_nan=tl.PropagateNan.ALL)
    tl.store(target + offsets, rectified)


class ModelNew(torch.nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        source = x.contiguous()
        target = torch.empty_like(source)
        relu[(triton.cdiv(x.numel(), 1024),)](source, target, x.numel(), BLOCK=1024)
        return target
