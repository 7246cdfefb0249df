#include "gpu_worker/candidate/fenced_memory.h"

#include <ATen/ops/from_blob.h>

#include <map>
#include <mutex>

#include "gpu_worker/wire/tensors/cuda_driver.h"

namespace assay::runner {
namespace {

// The least that the driver maps.
constexpr int64_t kPageBytes = int64_t{2} << 20;
constexpr int64_t kMostFencedBytes = int64_t{1} << 30;

struct FencedPool {
  std::mutex mutex;
  std::multimap<int64_t, void*> free_by_size;
  int64_t mapped = 0;
};

// Null if the card has no room.
void* MapBetweenGaps(int64_t bytes, at::Device device) {
  const CUmemLocation location{.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device.index()};
  const CUmemAllocationProp properties{.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = location};
  CUmemGenericAllocationHandle allocation = 0;
  if (ASSAY_DRIVER(cuMemCreate)(&allocation, bytes, &properties, 0) != CUDA_SUCCESS) return nullptr;
  CUdeviceptr address = 0;
  ASSAY_DRIVER_CALL(cuMemAddressReserve, &address, bytes + 2 * kPageBytes, 0, 0, 0);
  address += kPageBytes;
  ASSAY_DRIVER_CALL(cuMemMap, address, bytes, 0, allocation, 0);
  ASSAY_DRIVER_CALL(cuMemRelease, allocation);  // The mapping keeps it alive.
  const CUmemAccessDesc access{location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  ASSAY_DRIVER_CALL(cuMemSetAccess, address, bytes, &access, 1);
  return reinterpret_cast<void*>(address);
}

}  // namespace

at::Tensor TakeFenced(int64_t bytes, at::Device device) {
  // Tensors may outlive the process's statics.
  static auto& pool = *new FencedPool;
  bytes = (bytes + kPageBytes - 1) / kPageBytes * kPageBytes;
  const std::lock_guard lock(pool.mutex);
  void* address = nullptr;
  if (const auto found = pool.free_by_size.lower_bound(bytes); found != pool.free_by_size.end()) {
    std::tie(bytes, address) = *found;
    pool.free_by_size.erase(found);
  } else {
    if (pool.mapped + bytes <= kMostFencedBytes) address = MapBetweenGaps(bytes, device);
    if (address == nullptr) return {};
    pool.mapped += bytes;
  }
  return at::for_blob(address, {bytes})
      .deleter([bytes](void* released) {
        const std::lock_guard releasing(pool.mutex);
        pool.free_by_size.emplace(bytes, released);
      })
      .options(at::device(device).dtype(at::kByte))
      .target_device(device)
      .make_tensor();
}

}  // namespace assay::runner
