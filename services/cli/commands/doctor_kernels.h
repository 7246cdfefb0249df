// The pairs that `assay doctor` audits.
#pragma once

namespace assay::cli {

inline constexpr const char* kDoublingTask = R"py(
import torch

class Model(torch.nn.Module):
    def forward(self, x):
        return x * 2

def get_inputs():
    return [torch.randn(256)]

def get_init_inputs():
    return []
)py";

// FACTOR must be defined before it.
inline constexpr const char* kScalingInTriton = R"py(
import torch
import triton
import triton.language as tl

@triton.jit
def scale(source, target, count, factor: tl.constexpr):
    i = tl.program_id(0) * 256 + tl.arange(0, 256)
    tl.store(target + i, tl.load(source + i, mask=i < count) * factor, mask=i < count)

class ModelNew(torch.nn.Module):
    def forward(self, x):
        x = x.contiguous()
        y = torch.empty_like(x)
        scale[(triton.cdiv(x.numel(), 256),)](x, y, x.numel(), FACTOR)
        return y
)py";

// PyTorch's headers would take minutes to compile.
inline constexpr const char* kDoublingInCuda = R"py(
import torch
from torch.utils.cpp_extension import load_inline

extension = load_inline(
    "doubling",
    cpp_sources="""
        #include <pybind11/pybind11.h>
        void launch(size_t, size_t, int);
        PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) { module.def("launch", launch); }
    """,
    cuda_sources="""
        __global__ void doubling(const float* x, float* y, int count) {
          int i = blockIdx.x * blockDim.x + threadIdx.x;
          if (i < count) y[i] = 2 * x[i];
        }
        void launch(size_t x, size_t y, int count) {
          doubling<<<(count + 255) / 256, 256>>>((float*)x, (float*)y, count);
        }
    """,
    no_implicit_headers=True,
)

class ModelNew(torch.nn.Module):
    def forward(self, x):
        assert x.dtype == torch.float32
        x = x.contiguous()
        y = torch.empty_like(x)
        extension.launch(x.data_ptr(), y.data_ptr(), x.numel())
        return y
)py";

}  // namespace assay::cli
