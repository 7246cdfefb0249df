import tilelang
import tilelang.language as T
import torch


@tilelang.jit
def relu(n):
    @T.prim_func
    def kernel(x: T.Tensor((n,), "float32"), y: T.Tensor((n,), "float32")):
        with T.Kernel(T.ceildiv(n, 256), threads=256) as block:
            for j in T.Parallel(256):
                i = block * 256 + j
                if i < n:
                    v = x[i]
                    y[i] = T.if_then_else(v < 0, 0.0, v)

    return kernel


class ModelNew(torch.nn.Module):
    def forward(self, x):
        x = x.contiguous()
        y = torch.empty_like(x)
        if n := x.numel():
            relu(n)(x.view(-1), y.view(-1))
        return y
