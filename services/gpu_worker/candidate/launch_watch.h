// Sees every kernel launch of this process through CUPTI, whichever language made it.
#pragma once

#include <map>
#include <vector>

#include "assay/verify/report.h"

namespace assay::runner {

// Returns false if CUPTI is missing or will not serve. Call it once.
bool WatchLaunches();

// Whether WatchLaunches has succeeded.
bool IsWatchingLaunches();

// Those that NVIDIA's libraries make for themselves do not count.
bool MayHaveMadeStreams();

struct Launches {
  // Distinct, and less those of PyTorch and NVIDIA's libraries. Those that the driver turned down
  // come first.
  std::vector<verify::Launch> kernels;
  // The driver's handle of each, with its symbol.
  std::map<uintptr_t, std::string> functions;
  // A graph that may hold such a kernel. Its kernels are seen only when it is captured.
  bool graph = false;
};

// What was launched since the last call.
Launches TakeLaunches();

// Whether a kernel of this symbol has ever been launched by something other than a library.
bool WasLaunchedDirectly(const std::string& symbol);

// From now on verify::NoteLaunch takes this kernel for a library's.
void MarkGenerated(const std::string& symbol);

// From now on each of these functions is launched in place of its key, and no launch is logged,
// unless there are none.
void SubstituteFunctions(const std::map<uintptr_t, uintptr_t>& twins);

}  // namespace assay::runner
