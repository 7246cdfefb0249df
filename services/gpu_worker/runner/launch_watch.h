// Sees every kernel launch of this process through CUPTI, whichever language made it.
#pragma once

#include <vector>

#include "assay/verify/report.h"

namespace assay::runner {

// Returns false if CUPTI is missing or will not serve. Call it once.
bool WatchLaunches();

// The distinct launches since the last call, less those of PyTorch and NVIDIA's libraries.
// Launches that the driver turned down come first.
std::vector<verify::Launch> TakeLaunches();

}  // namespace assay::runner
