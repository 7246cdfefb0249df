#include "gpu_worker/daemon/sharing/slots.h"

#include <algorithm>

namespace assay::worker {
namespace {

// Two contexts with cuBLAS and cuDNN loaded, the window, and room for tensors in fp64.
constexpr int64_t kCardBytesASlot = int64_t{3} << 30;
constexpr int64_t kHostBytesASlot = int64_t{4} << 30;
constexpr int64_t kMostSlots = 28;

int Bounded(int64_t slots) { return static_cast<int>(std::clamp<int64_t>(slots, 1, kMostSlots)); }

}  // namespace

int SlotsOnCpu(const Host& host) {
  return Bounded(std::min(host.cores, host.memory_bytes / kHostBytesASlot));
}

int SlotsOnCard(const Host& host, int64_t cards, int64_t card_bytes) {
  // A job that waits for its turn on a card leaves its core to another.
  const int64_t on_host = std::min(host.cores * 7 / 4, host.memory_bytes / kHostBytesASlot);
  return Bounded(std::min(on_host / cards, card_bytes / kCardBytesASlot));
}

}  // namespace assay::worker
