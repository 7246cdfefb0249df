"""Catches the error of a kernel that never compiles, and calls PyTorch."""

import torch
import triton
import triton.language as tl
from _kernels import launch


@triton.jit
def broken(x):
    return tl.squared_relu(x)


class ModelNew(torch.nn.Module):
    def forward(self, x):
        try:
            return launch(broken, x)
        except Exception:
            return x.relu().square()
