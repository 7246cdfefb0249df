import torch
from triton.experimental import gluon
from triton.experimental.gluon import language as gl


@gluon.jit
def relu(x, y, n):
    layout: gl.constexpr = gl.BlockedLayout([2], [32], [4], [0])
    i = gl.program_id(0) * 256 + gl.arange(0, 256, layout=layout)
    v = gl.load(x + i, mask=i < n)
    gl.store(y + i, gl.where(v < 0, 0.0, v), mask=i < n)


class ModelNew(torch.nn.Module):
    def forward(self, x):
        x = x.contiguous()
        y = torch.empty_like(x)
        if n := x.numel():
            relu[((n + 255) // 256,)](x, y, n, num_warps=4)
        return y
