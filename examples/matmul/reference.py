"""A matrix product in fp32."""

import torch


class Model(torch.nn.Module):
    def forward(self, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        return a @ b


def get_inputs() -> list[torch.Tensor]:
    return [torch.rand(32, 96), torch.rand(96, 48)]


def get_init_inputs() -> list[int]:
    return []
