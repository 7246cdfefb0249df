"""Softmax over what each row keeps. A row that keeps nothing gives zeros."""

import torch


class Model(torch.nn.Module):
    def forward(self, x, keep):
        weights = torch.softmax(x.masked_fill(~keep, -float("inf")), dim=1)
        return torch.where(keep.any(dim=1, keepdim=True), weights, 0.0)


def get_inputs():
    return [torch.randn(4, 64), torch.rand(4, 64) < 0.75]


def get_init_inputs():
    return []


# The reference alone would let the mask be broadcast.
CONTRACT = {"inputs": {"x": {"shape": ["M", "N"]}, "keep": {"shape": ["M", "N"]}}}
