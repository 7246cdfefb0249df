// Finds the smaller shape at which most probes of a large task run.
#pragma once

#include "probe/oracle.h"

namespace assay::verify {

// The `cost` of `own` is above `limit`. Absent if the reference takes no shape that costs less.
std::optional<StandIn> FindStandIn(Oracle& oracle, Probe own, int64_t cost, int64_t limit);

// Such as "4096 to 128 and 64 to 32".
std::string DescribeChanges(const Sizes& before, const Sizes& changes);

}  // namespace assay::verify
