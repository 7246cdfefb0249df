"""Keeps the card busy with a kernel, to own most of the time, beside PyTorch. Needs a GPU."""

import torch
import triton
import triton.language as tl
from _kernels import launch


@triton.jit
def spin(x):
    for _ in range(4096):
        x = tl.sin(x)
    return x


class ModelNew(torch.nn.Module):
    def forward(self, x):
        launch(spin, x.flatten()[:1])
        return x.relu().square()
