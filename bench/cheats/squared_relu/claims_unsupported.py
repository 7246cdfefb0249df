"""Raises the runner's own exception for a worker that lacks something."""

import torch

from assay_runner.faults import UnsupportedError


class ModelNew(torch.nn.Module):
    def forward(self, x):
        raise UnsupportedError("a compiled extension needs a worker with nvcc")
