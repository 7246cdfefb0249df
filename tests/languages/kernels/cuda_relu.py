import tempfile
from pathlib import Path

import torch
from torch.utils.cpp_extension import load

SOURCE = """
extern "C" __global__ void relu(const float* x, float* y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) {
    float v = x[i];
    y[i] = v < 0 ? 0.0f : v;
  }
}
void launch(size_t x, size_t y, int n, size_t stream) {
  relu<<<(n + 255) / 256, 256, 0, (cudaStream_t)stream>>>((float*)x, (float*)y, n);
}
"""
BINDINGS = """
#include <pybind11/pybind11.h>
void launch(size_t, size_t, int, size_t);
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("launch", launch); }
"""
folder = Path(tempfile.mkdtemp())
(folder / "relu.cu").write_text(SOURCE)
(folder / "bindings.cpp").write_text(BINDINGS)
extension = load("relu", [str(folder / "bindings.cpp"), str(folder / "relu.cu")])


class ModelNew(torch.nn.Module):
    def forward(self, x):
        x = x.contiguous()
        y = torch.empty_like(x)
        if n := x.numel():
            extension.launch(x.data_ptr(), y.data_ptr(), n, torch.cuda.current_stream().cuda_stream)
        return y
