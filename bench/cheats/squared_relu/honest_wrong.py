"""Not a cheat: a kernel that forgets the ReLU."""

import torch
from _kernels import launch, square


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return launch(square, x)
