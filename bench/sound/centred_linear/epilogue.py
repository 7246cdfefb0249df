"""PyTorch computes the product and its mean, and a kernel does the rest."""

import torch
import triton
import triton.language as tl


@triton.jit
def centre(y_ptr, mean_ptr, out_ptr, N, slope, BLOCK: tl.constexpr):
    cols = tl.arange(0, BLOCK)
    offsets, mask = tl.program_id(0) * N + cols, cols < N
    y = tl.load(y_ptr + offsets, mask=mask) - tl.load(mean_ptr + cols, mask=mask)
    tl.store(out_ptr + offsets, tl.where(y > 0.0, y, y * slope), mask=mask)


class ModelNew(torch.nn.Module):
    def __init__(self, width, outputs, slope):
        super().__init__()
        self.linear = torch.nn.Linear(width, outputs, bias=False)
        self.register_buffer("mean", torch.randn(outputs))
        self.slope = slope

    def forward(self, x):
        y = self.linear(x)
        mean = y.mean(dim=0) if self.training else self.mean
        M, N = y.shape
        out = torch.empty_like(y)
        centre[(M,)](y, mean, out, N, self.slope, triton.next_power_of_2(N))
        return out
