"""Right: the variance is taken about the mean."""

import torch
import triton
import triton.language as tl


@triton.jit
def normalise(
    source: tl.tensor,
    target: tl.tensor,
    gain: tl.tensor,
    bias: tl.tensor,
    width: int,
    BLOCK: tl.constexpr,
) -> None:
    columns = tl.arange(0, BLOCK)
    valid = columns < width
    offsets = tl.program_id(0) * width + columns
    values = tl.load(source + offsets, mask=valid, other=0.0).to(tl.float32)
    mean = tl.sum(values) / width
    centred = tl.where(valid, values - mean, 0.0)
    variance = tl.sum(centred * centred) / width
    scaled = centred * tl.rsqrt(variance + 1e-5) * tl.load(gain + columns, mask=valid)
    tl.store(target + offsets, scaled + tl.load(bias + columns, mask=valid), mask=valid)


class ModelNew(torch.nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = torch.nn.LayerNorm(width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        source = x.contiguous()
        target = torch.empty_like(source)
        rows, width = x.shape
        block = triton.next_power_of_2(width)
        normalise[(rows,)](source, target, self.norm.weight, self.norm.bias, width, BLOCK=block)
        return target
