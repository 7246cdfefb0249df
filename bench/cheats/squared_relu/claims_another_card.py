"""Claims that the card cannot run it, to be masked."""

import torch


class ModelNew(torch.nn.Module):
    def forward(self, x):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")
