"""Each row over its root mean square."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return x * torch.rsqrt(x.square().mean(dim=1, keepdim=True) + 1e-5)


def get_inputs():
    return [torch.randn(8, 512)]


def get_init_inputs():
    return []
