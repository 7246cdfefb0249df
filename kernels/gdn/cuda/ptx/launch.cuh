// Starts kernels. Failures throw std::runtime_error.
#pragma once

#include <cuda_runtime.h>

#include <stdexcept>
#include <string>

#include "ptx/base.cuh"

namespace assay::gdn::ptx {

inline void Check(cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Or the next launch would be blamed.
  throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(status));
}

// Makes a device this thread's current one while it lasts.
class UsingDevice {
 public:
  explicit UsingDevice(int device) : device_(device) {
    Check(cudaGetDevice(&before_));
    if (before_ != device) Check(cudaSetDevice(device));
  }
  UsingDevice(const UsingDevice&) = delete;
  UsingDevice& operator=(const UsingDevice&) = delete;
  ~UsingDevice() {
    if (before_ != device_) cudaSetDevice(before_);
  }

 private:
  int device_;
  int before_ = 0;
};

template <typename Kernel, typename Call>
__global__ __launch_bounds__(Kernel::kThreads,
                             Kernel::kBlocksPerSm) void Enter(const __grid_constant__ Call call) {
  // A swizzle repeats every 1,024 bytes of the address.
  extern __shared__ __align__(1024) unsigned char memory[];
  Kernel::Run(call, *reinterpret_cast<typename Kernel::Shared*>(memory));
}

template <typename Kernel, typename Call>
void Launch(const Call& call, int blocks) {
  constexpr int kBytes = sizeof(typename Kernel::Shared);
  thread_local int prepared_device = -1;
  if (prepared_device != call.device) {
    Check(cudaFuncSetAttribute(Enter<Kernel, Call>, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               kBytes));
    prepared_device = call.device;
  }
  Enter<Kernel, Call>
      <<<blocks, Kernel::kThreads, kBytes, static_cast<cudaStream_t>(call.stream)>>>(call);
  Check(cudaGetLastError());
}

}  // namespace assay::gdn::ptx
