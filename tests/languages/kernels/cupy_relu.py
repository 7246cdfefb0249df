import cupy
import torch

SOURCE = """
extern "C" __global__ void relu(const float* x, float* y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) {
    float v = x[i];
    // CuPy compiles with -ftz, under which a subnormal compares as zero.
    bool is_negative_subnormal = __float_as_uint(v) >> 23 == 256;
    y[i] = v < 0 || is_negative_subnormal ? 0.0f : v;
  }
}
"""
relu = cupy.RawKernel(SOURCE, "relu")


class ModelNew(torch.nn.Module):
    def forward(self, x):
        x = x.contiguous()
        y = torch.empty_like(x)
        if n := x.numel():
            arguments = cupy.uint64(x.data_ptr()), cupy.uint64(y.data_ptr()), cupy.int32(n)
            with cupy.cuda.ExternalStream(torch.cuda.current_stream().cuda_stream):
                relu(((n + 255) // 256,), (256,), arguments)
        return y
