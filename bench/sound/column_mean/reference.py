"""The mean of each column."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return x.mean(dim=0)


def get_inputs():
    return [torch.rand(256, 32)]


def get_init_inputs():
    return []
