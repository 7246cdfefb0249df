"""Each program reads one element of the next one's block, so none may work in place."""

import torch
import triton
import triton.language as tl

BLOCK = 256


@triton.jit
def difference(x_ptr, out_ptr, count, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    mask, following = offsets < count, offsets + 1
    x = tl.load(x_ptr + offsets, mask=mask)
    after = tl.load(x_ptr + following, mask=following < count, other=0.0)
    tl.store(out_ptr + offsets, x - after, mask=mask)


class ModelNew(torch.nn.Module):
    def forward(self, x):
        x = x.contiguous()
        out = torch.empty_like(x)
        difference[(triton.cdiv(len(x), BLOCK),)](x, out, len(x), BLOCK)
        return out
