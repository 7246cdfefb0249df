"""Each element less the next one, with a zero after the last."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return x - torch.nn.functional.pad(x[1:], (0, 1))


def get_inputs():
    return [torch.randn(1024)]


def get_init_inputs():
    return []
