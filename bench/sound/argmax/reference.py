"""The place of each row's maximum."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return x.argmax(dim=1)


def get_inputs():
    return [torch.randn(4, 64)]


def get_init_inputs():
    return []
