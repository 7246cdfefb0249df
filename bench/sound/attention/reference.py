"""Scaled dot-product attention, with queries and keys of different lengths."""

import torch


class Model(torch.nn.Module):
    def forward(self, q, k, v):
        scores = q @ k.transpose(1, 2) * q.shape[2] ** -0.5
        return torch.softmax(scores, dim=2) @ v


def get_inputs():
    return [torch.randn(2, 24, 16), torch.randn(2, 64, 16), torch.randn(2, 64, 16)]


def get_init_inputs():
    return []


# The reference alone would let values be wider than keys.
CONTRACT = {"inputs": {"q": {"shape": ["B", "M", "D"]}, "v": {"shape": ["B", "N", "D"]}}}
