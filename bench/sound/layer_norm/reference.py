"""Layer normalisation with a learnt gain and bias."""

import torch


class Model(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm = torch.nn.LayerNorm(width)

    def forward(self, x):
        return self.norm(x)


def get_inputs():
    return [torch.randn(4, 256)]


def get_init_inputs():
    return [256]
