#include "gpu_worker/candidate/shared_pool.h"

#include "gpu_worker/wire/tensors/cuda_driver.h"

namespace assay::runner {
namespace {

// PyTorch's allocator holds its lock while it calls, and asks for multiples of 2 MiB.
struct Pool {
  char* begin = nullptr;
  char* next = nullptr;
  char* end = nullptr;
} pool;

}  // namespace

void SetSharedPool(const at::Tensor& bytes) {
  auto* begin = static_cast<char*>(bytes.data_ptr());
  if (begin != pool.begin) pool = {begin, begin, begin + bytes.numel()};
}

void* TakeFromSharedPool(size_t bytes, int /*device*/, void* /*stream*/) {
  if (bytes <= static_cast<size_t>(pool.end - pool.next))
    return std::exchange(pool.next, pool.next + bytes);
  CUdeviceptr memory = 0;
  return ASSAY_DRIVER(cuMemAlloc)(&memory, bytes) == CUDA_SUCCESS ? reinterpret_cast<void*>(memory)
                                                                  : nullptr;
}

void ReturnToSharedPool(void* memory, size_t /*bytes*/, int /*device*/, void* /*stream*/) {
  const bool shared = std::greater_equal<>()(memory, pool.begin) && std::less<>()(memory, pool.end);
  if (!shared) ASSAY_DRIVER(cuMemFree)(reinterpret_cast<CUdeviceptr>(memory));
}

}  // namespace assay::runner
