#include "gpu_worker/candidate/kernel_times.h"

#include <c10/util/ScopeExit.h>
#include <cupti.h>

#include <cstdlib>
#include <mutex>

#include "assay/verify/local_kernel.h"
#include "gpu_worker/wire/tensors/cuda_driver.h"

namespace assay::runner {
namespace {

constexpr size_t kBufferBytes = size_t{1} << 20;
constexpr CUpti_ActivityKind kKernelRecords = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
constexpr double kSecondsATick = 1e-9;

// CUPTI may hand records over from a thread of its own.
struct Tally {
  std::mutex mutex;
  KernelTimes times;
};

Tally& TheTally() {
  static Tally tally;
  return tally;
}

void CUPTIAPI LendBuffer(uint8_t** buffer, size_t* size, size_t* most_records) {
  *buffer = static_cast<uint8_t*>(std::calloc(kBufferBytes, 1));
  *size = *buffer == nullptr ? 0 : kBufferBytes;
  *most_records = 0;  // As many as fit.
}

void CUPTIAPI ReadBuffer(CUcontext /*context*/, uint32_t /*stream*/, uint8_t* buffer,
                         size_t /*size*/, size_t used) {
  const auto next = ASSAY_CUPTI(cuptiActivityGetNextRecord);
  const std::lock_guard lock(TheTally().mutex);
  for (CUpti_Activity* record = nullptr; next(buffer, used, &record) == CUPTI_SUCCESS;) {
    if (record->kind != kKernelRecords) continue;
    // Later versions of the record only add fields at its end.
    const auto& kernel = *reinterpret_cast<const CUpti_ActivityKernel9*>(record);
    if (kernel.name == nullptr || kernel.end <= kernel.start) continue;
    TheTally().times[kernel.name] += static_cast<double>(kernel.end - kernel.start) * kSecondsATick;
  }
  std::free(buffer);
}

}  // namespace

KernelTimes TimeKernels(c10::Device device, const std::function<void()>& work) {
  const auto register_callbacks = ASSAY_CUPTI(cuptiActivityRegisterCallbacks);
  if (register_callbacks == nullptr ||
      register_callbacks(LendBuffer, ReadBuffer) != CUPTI_SUCCESS ||
      ASSAY_CUPTI(cuptiActivityEnable)(kKernelRecords) != CUPTI_SUCCESS) {
    work();
    return {};
  }
  {
    const auto stop = c10::make_scope_exit([] {
      ASSAY_CUPTI(cuptiActivityDisable)(kKernelRecords);
      ASSAY_CUPTI(cuptiActivityFlushAll)(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    });
    work();
    verify::Synchronize(device);
  }
  const std::lock_guard lock(TheTally().mutex);
  return std::exchange(TheTally().times, {});
}

}  // namespace assay::runner
