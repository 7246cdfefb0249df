// How much of the service one user may claim.
#pragma once

#include <cstdint>

#include "base/bounds.h"

namespace assay::coordinator {

struct Allowance {
  // A batch that asks for more gets this.
  int max_priority = kMaxPriority;
  // Pairs that wait, and unfinished batches, of all the user's.
  int64_t max_queued = INT64_MAX;
  int64_t max_batches = INT64_MAX;
};

// A token's, unless its line says otherwise. It cannot go ahead of others, nor fill the queue.
inline constexpr Allowance kUsualAllowance{0, kMaxBatchPairs, 5'000};

}  // namespace assay::coordinator
