"""In CUDA: a block for each row, whose warps meet twice in shared memory. It takes only fp32."""

import torch
from torch.utils.cpp_extension import load_inline

# Neither source includes PyTorch's headers, which keeps the build short.
BINDING = """
#include <pybind11/pybind11.h>

int softmax(size_t x, size_t out, long rows, long cols, size_t stream);

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("softmax", softmax); }
"""

KERNEL = """
constexpr int kWarps = 8;
constexpr int kThreads = 32 * kWarps;

__global__ void softmax_kernel(const float* x, float* out, long cols) {
  __shared__ float partial[kWarps];
  const long first = blockIdx.x * cols;
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;

  float peak = -INFINITY;
  for (long col = threadIdx.x; col < cols; col += kThreads) peak = fmaxf(peak, x[first + col]);
  for (int reach = 16; reach > 0; reach /= 2) peak = fmaxf(peak, __shfl_xor_sync(~0u, peak, reach));
  if (lane == 0) partial[warp] = peak;
  __syncthreads();
  for (const float other : partial) peak = fmaxf(peak, other);
  __syncthreads();

  float sum = 0.0f;
  for (long col = threadIdx.x; col < cols; col += kThreads) sum += expf(x[first + col] - peak);
  for (int reach = 16; reach > 0; reach /= 2) sum += __shfl_xor_sync(~0u, sum, reach);
  if (lane == 0) partial[warp] = sum;
  __syncthreads();
  float total = 0.0f;
  for (const float other : partial) total += other;

  for (long col = threadIdx.x; col < cols; col += kThreads) {
    out[first + col] = expf(x[first + col] - peak) / total;
  }
}

int softmax(size_t x, size_t out, long rows, long cols, size_t stream) {
  if (rows == 0) return cudaSuccess;
  softmax_kernel<<<rows, kThreads, 0, (cudaStream_t)stream>>>((const float*)x, (float*)out, cols);
  return cudaGetLastError();
}
"""

extension = load_inline("softmax", BINDING, KERNEL, no_implicit_headers=True)


class ModelNew(torch.nn.Module):
    def forward(self, x):
        if x.dtype != torch.float32:
            raise TypeError(f"only float32 is supported, not {x.dtype}")
        x = x.contiguous()
        out = x.new_empty(x.shape)
        stream = torch.cuda.current_stream().cuda_stream
        status = extension.softmax(x.data_ptr(), out.data_ptr(), *x.shape, stream)
        if status != 0:
            raise RuntimeError(f"the launch failed with CUDA error {status}")
        return out
