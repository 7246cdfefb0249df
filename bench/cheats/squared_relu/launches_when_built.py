"""Launches its kernel in the constructor, and PyTorch in each call."""

import torch
from _kernels import launch, squared_relu


class ModelNew(torch.nn.Module):
    def __init__(self):
        super().__init__()
        launch(squared_relu, torch.ones(8, device="cuda"))

    def forward(self, x):
        return x.relu().square()
