"""SiLU, the activation x * sigmoid(x)."""

import torch


class Model(torch.nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.silu(x)


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(8, 512)]


def get_init_inputs() -> list[int]:
    return []
