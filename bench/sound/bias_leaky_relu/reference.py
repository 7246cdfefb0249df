"""A bias for each column, then a leaky ReLU."""

import torch


class Model(torch.nn.Module):
    def forward(self, x, bias):
        return torch.nn.functional.leaky_relu(x + bias, 0.1)


def get_inputs():
    return [torch.randn(16, 128), torch.randn(128)]


def get_init_inputs():
    return []
