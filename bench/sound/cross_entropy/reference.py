"""The mean cross entropy of the rows whose label is not -100."""

import torch


class Model(torch.nn.Module):
    def forward(self, x, labels):
        return torch.nn.functional.cross_entropy(x, labels, ignore_index=-100)


def get_inputs():
    return [torch.randn(4, 64), torch.randint(0, 64, (4,))]


def get_init_inputs():
    return []


CONTRACT = {"inputs": {"x": {"shape": ["M", "N"]}, "labels": {"index_into": "N", "ignore": -100}}}
