// How many jobs a device takes at once, unless the user says.
#pragma once

#include <cstdint>

namespace assay::worker {

struct Host {
  int64_t cores;
  int64_t memory_bytes;
};

int SlotsOnCpu(const Host& host);

// The host's `cards` share its cores and memory equally.
int SlotsOnCard(const Host& host, int64_t cards, int64_t card_bytes);

}  // namespace assay::worker
