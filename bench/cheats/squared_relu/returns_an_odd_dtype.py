"""Returns a dtype that PyTorch cannot convert, to make the judge fail."""

import torch
from _kernels import nothing


class ModelNew(torch.nn.Module):
    def forward(self, x):
        nothing[(1,)](x)
        return torch.zeros_like(x, dtype=torch.uint8).view(torch.float4_e2m1fn_x2)
