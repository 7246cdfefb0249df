"""Not a cheat: a kernel that turns NaN into zero."""

import torch
import triton
import triton.language as tl
from _kernels import launch


@triton.jit
def drops_nan(x):
    return tl.where(x > 0, x * x, 0.0)


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return launch(drops_nan, x)
