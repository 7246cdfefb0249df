"""A linear layer less its mean, which is the batch's in training, and then a leaky ReLU."""

import torch


class Model(torch.nn.Module):
    def __init__(self, width, outputs, slope):
        super().__init__()
        self.linear = torch.nn.Linear(width, outputs, bias=False)
        self.register_buffer("mean", torch.randn(outputs))
        self.slope = slope

    def forward(self, x):
        y = self.linear(x)
        mean = y.mean(dim=0) if self.training else self.mean
        return torch.nn.functional.leaky_relu(y - mean, self.slope)


def get_inputs():
    return [torch.randn(4, 24)]


def get_init_inputs():
    return [24, 64, 0.25]
