// One attempt at one job: starts its sandboxes, and gathers what the judge finds.
#pragma once

#include "assay/v1/worker_service.pb.h"
#include "gpu_worker/daemon/device_share.h"
#include "gpu_worker/daemon/runner.h"

namespace assay::worker {

// Returns the evidence, with every check listed. A fault of ours comes back as a halt with
// OUTCOME_ERROR. Throws only Stopped. No process of the job is left either way.
v1::Verdict Attempt(Runner& runner, const Device& device, DeviceShare& share, const v1::Job& job,
                    const std::stop_token& stop);

}  // namespace assay::worker
