"""One kernel for the activation, and one for both of its gradients."""

import torch
import triton
import triton.language as tl

BLOCK = 1024


@triton.jit
def swiglu(gate_ptr, up_ptr, out_ptr, count, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    mask = offsets < count
    gate = tl.load(gate_ptr + offsets, mask=mask).to(tl.float32)
    up = tl.load(up_ptr + offsets, mask=mask)
    tl.store(out_ptr + offsets, gate * tl.sigmoid(gate) * up, mask=mask)


@triton.jit
def swiglu_backward(gate_ptr, up_ptr, dout_ptr, dgate_ptr, dup_ptr, count, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    mask = offsets < count
    gate = tl.load(gate_ptr + offsets, mask=mask).to(tl.float32)
    up = tl.load(up_ptr + offsets, mask=mask)
    dout = tl.load(dout_ptr + offsets, mask=mask)
    sigmoid = tl.sigmoid(gate)
    slope = sigmoid * (1.0 + gate * (1.0 - sigmoid))
    tl.store(dgate_ptr + offsets, slope * up * dout, mask=mask)
    tl.store(dup_ptr + offsets, gate * sigmoid * dout, mask=mask)


class SwiGlu(torch.autograd.Function):
    @staticmethod
    def forward(ctx, gate, up):
        ctx.save_for_backward(gate, up)
        out = torch.empty_like(gate)
        swiglu[(triton.cdiv(gate.numel(), BLOCK),)](gate, up, out, gate.numel(), BLOCK)
        return out

    @staticmethod
    def backward(ctx, dout):
        gate, up = ctx.saved_tensors
        dgate, dup = torch.empty_like(gate), torch.empty_like(up)
        grid = (triton.cdiv(gate.numel(), BLOCK),)
        swiglu_backward[grid](gate, up, dout.contiguous(), dgate, dup, gate.numel(), BLOCK)
        return dgate, dup


class ModelNew(torch.nn.Module):
    def forward(self, gate, up):
        return SwiGlu.apply(gate.contiguous(), up.contiguous())
