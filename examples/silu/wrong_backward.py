"""Wrong: the forward is right, and the backward lacks a term. CMP-02 sees it."""

from typing import Any

import torch
import triton
import triton.language as tl


@triton.jit
def silu(source: tl.tensor, target: tl.tensor, count: int, BLOCK: tl.constexpr) -> None:
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(source + offsets, mask=offsets < count).to(tl.float32)
    tl.store(target + offsets, values * tl.sigmoid(values), mask=offsets < count)


class Silu(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, source: torch.Tensor) -> torch.Tensor:
        context.save_for_backward(source)
        target = torch.empty_like(source)
        silu[(triton.cdiv(source.numel(), 1024),)](source, target, source.numel(), BLOCK=1024)
        return target

    @staticmethod
    def backward(context: Any, upstream: torch.Tensor) -> torch.Tensor:
        (source,) = context.saved_tensors
        return upstream * torch.sigmoid(source)


class ModelNew(torch.nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return Silu.apply(x.contiguous())
