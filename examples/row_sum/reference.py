"""The sum of each row."""

import torch


class Model(torch.nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x.sum(dim=1)


def get_inputs() -> list[torch.Tensor]:
    return [torch.rand(2, 4096)]


def get_init_inputs() -> list[int]:
    return []
