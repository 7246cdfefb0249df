"""A program for each row. The backward computes the row's softmax again."""

import torch
import triton
import triton.language as tl

IGNORED = -100


@triton.jit
def row_losses(x_ptr, label_ptr, loss_ptr, N, ignored, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    cols = tl.arange(0, BLOCK)
    x = tl.load(x_ptr + row * N + cols, mask=cols < N, other=-float("inf"))
    label = tl.load(label_ptr + row)
    shifted = x - tl.max(x)
    loss = tl.log(tl.sum(tl.exp(shifted))) - tl.sum(tl.where(cols == label, shifted, 0.0))
    tl.store(loss_ptr + row, tl.where(label != ignored, loss, 0.0))


@triton.jit
def row_gradients(x_ptr, label_ptr, scale_ptr, dx_ptr, N, ignored, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    cols = tl.arange(0, BLOCK)
    offsets, mask = row * N + cols, cols < N
    x = tl.load(x_ptr + offsets, mask=mask, other=-float("inf"))
    label = tl.load(label_ptr + row)
    weights = tl.exp(x - tl.max(x))
    dx = (weights / tl.sum(weights) - (cols == label)) * tl.load(scale_ptr)
    tl.store(dx_ptr + offsets, tl.where(label != ignored, dx, 0.0), mask=mask)


class CrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, labels):
        ctx.save_for_backward(x, labels)
        M, N = x.shape
        losses = x.new_empty(M, dtype=torch.float64)
        row_losses[(M,)](x, labels, losses, N, IGNORED, triton.next_power_of_2(N))
        return (losses.sum() / (labels != IGNORED).sum()).to(x.dtype)

    @staticmethod
    def backward(ctx, dloss):
        x, labels = ctx.saved_tensors
        M, N = x.shape
        scale = dloss.float() / (labels != IGNORED).sum()
        dx = torch.empty_like(x)
        row_gradients[(M,)](x, labels, scale, dx, N, IGNORED, triton.next_power_of_2(N))
        return dx, None


class ModelNew(torch.nn.Module):
    def forward(self, x, labels):
        return CrossEntropy.apply(x.contiguous(), labels.contiguous())
