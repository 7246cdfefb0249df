"""Really runs out of memory, to be masked."""

import torch


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return x.new_empty(1 << 48)
