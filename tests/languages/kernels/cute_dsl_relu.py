import functools

import cutlass
import cutlass.cute as cute
import torch
from cuda.bindings.driver import CUstream
from cutlass.cute.runtime import make_ptr


@cute.kernel
def relu(x: cute.Tensor, y: cute.Tensor, n: cutlass.Int32):
    i = cute.arch.block_idx()[0] * 256 + cute.arch.thread_idx()[0]
    if i < n:
        v = x[i]
        y[i] = cutlass.Float32(0.0) if v < 0 else v


@cute.jit
def launch(x: cute.Pointer, y: cute.Pointer, n: cutlass.Int32, stream: CUstream):
    layout = cute.make_layout(n)
    kernel = relu(cute.make_tensor(x, layout), cute.make_tensor(y, layout), n)
    kernel.launch(grid=((n + 255) // 256, 1, 1), block=(256, 1, 1), stream=stream)


def pointer(address):
    return make_ptr(cutlass.Float32, address, cutlass.AddressSpace.gmem, assumed_align=4)


@functools.cache
def compiled():
    return cute.compile(launch, pointer(0), pointer(0), cutlass.Int32(1), CUstream(0))


class ModelNew(torch.nn.Module):
    def forward(self, x):
        x = x.contiguous()
        y = torch.empty_like(x)
        if n := x.numel():
            stream = CUstream(torch.cuda.current_stream().cuda_stream)
            compiled()(pointer(x.data_ptr()), pointer(y.data_ptr()), cutlass.Int32(n), stream)
        return y
