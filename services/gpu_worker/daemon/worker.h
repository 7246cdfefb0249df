// The worker daemon: leases jobs for its slots, keeps the leases alive, and reports.
#pragma once

#include <stop_token>
#include <string>

#include "base/network/transport.h"
#include "gpu_worker/daemon/runner/options.h"

namespace assay::worker {

struct Stops {
  // Take no more jobs, and finish those in hand.
  std::stop_token drain;
  // Give back the jobs in hand, for other workers to take.
  std::stop_token abort;
};

// Serves the coordinator at `server` until told to stop, waiting for it whenever it is away.
// Throws ServiceError if this machine cannot run jobs, and InputError if its token is refused or
// its HTTP address cannot be used.
void RunWorker(const Endpoint& server, const Options& options, const Stops& stops);

}  // namespace assay::worker
