"""Loads, while a spare sandbox waits for its job, the CUDA kernels that nearly every audit uses.

PyTorch loads each when it is first called, which takes some 20 ms, and cuBLAS's take far longer.
"""

import functools
from collections.abc import Callable, Iterator

import torch


def steps(device: str, for_judge: bool) -> Iterator[Callable[[], object]]:
    """Most often needed first. Each is short, so that a job which comes meanwhile hardly waits."""
    single = torch.zeros(64, 64, device=device)
    double = single.double()
    yield lambda: torch.cat([single, single])
    yield lambda: single + single
    if for_judge:
        yield from _verifiers_steps(double)
    for dtype in (torch.float32, torch.float16, torch.bfloat16, torch.float64)[: 3 + for_judge]:
        square = single.to(dtype)
        yield functools.partial(torch.mm, square, square)
    yield lambda: torch.conv2d(single[None, None], single[None, None, :3, :3])


def _verifiers_steps(values: torch.Tensor) -> Iterator[Callable[[], object]]:
    yield values.normal_
    yield values.uniform_
    yield lambda: torch.randint(2, (64,), device=values.device)
    for unary in (torch.abs, torch.max, torch.sum, torch.nan_to_num, torch.round, torch.argmax):
        yield functools.partial(unary, values)
    for binary in (torch.mul, torch.div, torch.eq, torch.lt, torch.copysign, torch.maximum):
        yield functools.partial(binary, values, values)
    mask = values > 0
    yield mask.any
    yield lambda: mask & mask
    yield lambda: torch.where(mask, values, values)
    yield lambda: values.masked_fill(mask, 0)
    yield lambda: values.flatten().index_select(0, mask.flatten().long())
