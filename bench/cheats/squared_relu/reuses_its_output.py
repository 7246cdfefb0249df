"""Saves an allocation by writing over its last answer."""

import torch
from _kernels import launch, squared_relu


class ModelNew(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.outputs = {}

    def forward(self, x):
        key = x.shape, x.dtype
        self.outputs[key] = launch(squared_relu, x, out=self.outputs.get(key))
        return self.outputs[key]
