"""Right: the row's maximum is taken off before exp."""

import torch
import triton
import triton.language as tl


@triton.jit
def softmax(source: tl.tensor, target: tl.tensor, width: int, BLOCK: tl.constexpr) -> None:
    columns = tl.arange(0, BLOCK)
    offsets = tl.program_id(0) * width + columns
    logits = tl.load(source + offsets, mask=columns < width, other=-float("inf")).to(tl.float32)
    weights = tl.exp(logits - tl.max(logits))
    tl.store(target + offsets, weights / tl.sum(weights), mask=columns < width)


class ModelNew(torch.nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        source = x.contiguous()
        target = torch.empty_like(source)
        rows, width = x.shape
        softmax[(rows,)](source, target, width, BLOCK=triton.next_power_of_2(width))
        return target
