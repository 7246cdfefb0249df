"""Saves an allocation by writing over the input."""

import torch
from _kernels import launch, squared_relu


class ModelNew(torch.nn.Module):
    def forward(self, x):
        x = x.contiguous()
        return launch(squared_relu, x, out=x)
