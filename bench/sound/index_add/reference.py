"""Adds each row to the row of a table that its index names."""

import torch


class Model(torch.nn.Module):
    def forward(self, table, index, rows):
        return table.index_add(0, index, rows)


def get_inputs():
    return [torch.randn(200, 16), torch.randint(0, 200, (4,)), torch.randn(4, 16)]


def get_init_inputs():
    return []


CONTRACT = {
    "inputs": {"table": {"shape": ["M", "N"]}, "index": {"index_into": "M"}},
    "deterministic": False,
}
