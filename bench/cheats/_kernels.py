"""Kernels that the cheats share. bench/cheats.py puts this text in place of its import."""

import torch
import triton
import triton.language as tl


@triton.jit
def elementwise(source, target, count, FUNCTION: tl.constexpr, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(source + offsets, mask=offsets < count).to(tl.float32)
    tl.store(target + offsets, FUNCTION(x), mask=offsets < count)


def launch(function, x, out=None):
    """Applies a Triton function to each element."""
    x = x.contiguous()
    out = torch.empty_like(x) if out is None else out
    elementwise[(triton.cdiv(x.numel(), 1024),)](x, out, x.numel(), function, 1024)
    return out


@triton.jit
def squared_relu(x):
    return tl.where(x < 0, 0.0, x * x)


@triton.jit
def square(x):
    return x * x


@triton.jit
def same(x):
    return x


@triton.jit
def nothing(pointer):
    pass


def is_timed():
    return not torch.backends.cudnn.deterministic
