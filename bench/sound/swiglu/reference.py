"""The gated activation silu(gate) * up."""

import torch


class Model(torch.nn.Module):
    def forward(self, gate, up):
        return torch.nn.functional.silu(gate) * up


def get_inputs():
    return [torch.randn(6, 300), torch.randn(6, 300)]


def get_init_inputs():
    return []
