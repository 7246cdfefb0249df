// The functions of local_kernel.h that are about the device, not about a module.
#include <ATen/Context.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <chrono>
#include <mutex>
#include <thread>

#include "assay/verify/local_kernel.h"

namespace assay::verify {
namespace {

constexpr int64_t kIdleBytesKept = int64_t{2} << 30;
// Work that finds the card free is done within this.
constexpr std::chrono::nanoseconds kSpinningTime = std::chrono::microseconds(40);
constexpr std::chrono::nanoseconds kLongestNap = std::chrono::milliseconds(2);

}  // namespace

bool IsOutOfMemory(const c10::Error& error) {
  const std::string& text = error.msg();
  return dynamic_cast<const c10::OutOfMemoryError*>(&error) != nullptr ||
         text.find("CUDA error: out of memory") != std::string::npos ||
         text.find("_ALLOC_FAILED") != std::string::npos;
}

void Synchronize(at::Device device) {
  if (!device.is_cpu())
    c10::impl::VirtualGuardImpl(device.type()).synchronizeDevice(device.index());
}

// CUDA's own wait spins, on a core that another job could compile on. Its blocking wait wakes a
// thread in every process on the card.
void Await(at::Device device) {
  if (device.is_cpu()) return;
  const c10::impl::VirtualGuardImpl backend(device.type());
  const c10::Stream stream = backend.getStream(device);
  // Each nap costs the core a wake-up, so they start as long as the latest waits suggest.
  thread_local std::chrono::nanoseconds usual{};
  if (!backend.queryStream(stream)) {
    const auto started = std::chrono::steady_clock::now();
    std::chrono::nanoseconds waited{};
    do {
      if (waited >= kSpinningTime)
        std::this_thread::sleep_for(std::min(std::max(waited, usual) / 3, kLongestNap));
      waited = std::chrono::steady_clock::now() - started;
    } while (!backend.queryStream(stream));
    usual += (std::min(waited, 2 * usual + kSpinningTime) - usual) / 4;
  }
  Synchronize(device);
}

void GiveBackIdleMemory(at::Device device) {
  if (device.is_cpu()) return;
  c10::DeviceAllocator& allocator = *c10::getDeviceAllocator(device.type());
  const auto stats = allocator.getDeviceStats(device.index());
  if (stats.reserved_bytes[0].current - stats.allocated_bytes[0].current <= kIdleBytesKept) return;
  try {
    allocator.emptyCache();
  } catch (const c10::Error&) {
    // A lost context is reported by the next wait for the device.
  }
}

void SeedGenerators(at::Device device, uint64_t seed) {
  for (const at::Device target : {at::Device(at::kCPU), device}) {
    at::Generator generator = at::globalContext().defaultGenerator(target);
    const std::lock_guard lock(generator.mutex());
    generator.set_current_seed(seed);
  }
}

}  // namespace assay::verify
