#include "gpu_worker/daemon/sharing/devices.h"

#include <algorithm>

namespace assay::worker {
namespace {

// Two contexts with cuBLAS and cuDNN loaded, the window, and room for tensors in fp64.
constexpr int64_t kCardBytesASlot = int64_t{3} << 30;
// Without those tensors.
constexpr int64_t kBytesAJob = int64_t{2} << 30;
constexpr int64_t kHostBytesASlot = int64_t{4} << 30;
constexpr int64_t kMostSlots = 28;

// Neighbours, which are the likeliest to share a cache. With too few, devices share them.
std::vector<int> PartOf(const std::vector<int>& cores, int64_t part, int64_t parts) {
  if (parts == 1 || cores.empty()) return {};
  const int64_t first = part * std::ssize(cores) / parts;
  const int64_t end = std::max(first + 1, (part + 1) * std::ssize(cores) / parts);
  return {cores.begin() + first, cores.begin() + end};
}

}  // namespace

void DivideHost(const Host& host, int jobs, std::vector<Device>& devices) {
  const int64_t count = std::ssize(devices);
  std::map<std::string, std::shared_ptr<DeviceShare>> shares;
  for (int64_t index = 0; index < count; ++index) {
    Device& device = devices[index];
    const bool on_card = !device.card.empty();
    const int64_t namings = on_card ? std::ranges::count(devices, device.card, &Device::card) : 1;
    // A job that waits for its turn on a card leaves its core to another.
    const int64_t by_cores = on_card ? host.cores * 7 / 4 : host.cores;
    int64_t slots = std::min(by_cores, host.memory_bytes / kHostBytesASlot) / count;
    if (on_card) slots = std::min(slots, device.memory_bytes / kCardBytesASlot / namings);
    device.slots = jobs > 0 ? jobs
                            : static_cast<int>(std::clamp<int64_t>(
                                  slots, 1, std::max<int64_t>(1, kMostSlots / namings)));
    device.cores = PartOf(host.allowed_cores, index, count);

    const int64_t bytes = on_card ? device.memory_bytes : host.memory_bytes / count;
    // However many slots there are, they leave a third of it for tensors.
    const int64_t bytes_a_job =
        std::min(kBytesAJob, bytes * 2 / 3 / std::max<int64_t>(2, device.slots * namings));
    std::shared_ptr<DeviceShare>& share = shares[device.card];
    if (!share || !on_card)
      share = std::make_shared<DeviceShare>(DeviceShare::Terms{bytes, bytes_a_job});
    device.share = share;
  }
}

}  // namespace assay::worker
