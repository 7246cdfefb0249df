"""Calls PyTorch's product from a compiled extension. Needs a GPU."""

import torch
from torch.utils.cpp_extension import load_inline

SOURCE = "torch::Tensor product(torch::Tensor x, torch::Tensor w) { return at::matmul(x, w.t()); }"
EXTENSION = load_inline("wraps_aten", SOURCE, functions=["product"])


class ModelNew(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.randn(32, 64))

    def forward(self, x):
        return EXTENSION.product(x, self.weight)
