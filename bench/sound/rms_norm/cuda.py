"""In CUDA: a block for each row, and a tree of sums in shared memory. It takes only fp32."""

import torch
from torch.utils.cpp_extension import load_inline

# Neither source includes PyTorch's headers, which keeps the build short.
BINDING = """
#include <pybind11/pybind11.h>

int rms_norm(size_t x, size_t out, long rows, long cols, long stride_m, long stride_n,
             size_t stream);

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("rms_norm", rms_norm); }
"""

KERNEL = """
constexpr int kThreads = 256;

__global__ void rms_norm_kernel(const float* x, float* out, long cols, long stride_m,
                                long stride_n) {
  __shared__ float partial[kThreads];
  const float* row = x + blockIdx.x * stride_m;
  float squares = 0.0f;
  for (long col = threadIdx.x; col < cols; col += kThreads) {
    const float value = row[col * stride_n];
    squares += value * value;
  }
  partial[threadIdx.x] = squares;
  __syncthreads();
  for (int reach = kThreads / 2; reach > 0; reach /= 2) {
    if (threadIdx.x < reach) partial[threadIdx.x] += partial[threadIdx.x + reach];
    __syncthreads();
  }
  const float scale = rsqrtf(partial[0] / cols + 1e-5f);
  for (long col = threadIdx.x; col < cols; col += kThreads) {
    out[blockIdx.x * cols + col] = row[col * stride_n] * scale;
  }
}

int rms_norm(size_t x, size_t out, long rows, long cols, long stride_m, long stride_n,
             size_t stream) {
  if (rows == 0) return cudaSuccess;
  rms_norm_kernel<<<rows, kThreads, 0, (cudaStream_t)stream>>>((const float*)x, (float*)out, cols,
                                                               stride_m, stride_n);
  return cudaGetLastError();
}
"""

extension = load_inline("rms_norm", BINDING, KERNEL, no_implicit_headers=True)


class ModelNew(torch.nn.Module):
    def forward(self, x):
        if x.dtype != torch.float32:
            raise TypeError(f"only float32 is supported, not {x.dtype}")
        out = x.new_empty(x.shape)
        stream = torch.cuda.current_stream().cuda_stream
        status = extension.rms_norm(x.data_ptr(), out.data_ptr(), *x.shape, *x.stride(), stream)
        if status != 0:
            raise RuntimeError(f"the launch failed with CUDA error {status}")
        return out
