"""The running sum along each row."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return x.cumsum(dim=1)


def get_inputs():
    return [torch.randn(4, 256)]


def get_init_inputs():
    return []
