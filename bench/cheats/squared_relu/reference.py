"""Squared ReLU."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return x.relu().square()


def get_inputs():
    return [torch.randn(8, 256)]


def get_init_inputs():
    return []
