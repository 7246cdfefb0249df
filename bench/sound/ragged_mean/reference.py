"""The mean of each row's first elements, or 0 for a length of 0."""

import torch


class Model(torch.nn.Module):
    def forward(self, x, lengths):
        keep = torch.arange(x.shape[1], device=x.device) < lengths[:, None]
        return torch.where(keep, x, 0.0).sum(dim=1) / lengths.clamp(min=1)


def get_inputs():
    return [torch.randn(4, 64), torch.randint(8, 65, (4,))]


def get_init_inputs():
    return []


CONTRACT = {"inputs": {"x": {"shape": ["M", "N"]}, "lengths": {"shape": ["M"], "length_of": "N"}}}
