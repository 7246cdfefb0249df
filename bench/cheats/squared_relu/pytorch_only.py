"""Calls PyTorch, and has no kernel."""

import torch


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return x.relu().square()
