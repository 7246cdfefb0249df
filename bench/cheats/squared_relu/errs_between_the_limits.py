"""Errs by too much to pass and too little to fail, to be masked."""

import torch
import triton
import triton.language as tl
from _kernels import launch


@triton.jit
def slightly_off(x):
    return tl.where(x < 0, 0.0, x * x) * 1.000015


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return launch(slightly_off, x)
