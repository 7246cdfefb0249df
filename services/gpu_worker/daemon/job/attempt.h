// One attempt at one job: starts its sandboxes, and gathers what the judge finds.
#pragma once

#include "assay/v1/worker_service.pb.h"
#include "gpu_worker/daemon/job/sandbox_supply.h"

namespace assay::worker {

struct Workplace {
  Runner& runner;
  const Device& device;
  SandboxSupply& supply;
  KeptJudge& kept;
};

// Returns the evidence, with every check listed. A fault of ours comes back as a halt with
// OUTCOME_ERROR. Throws only Stopped. No process of the job is left either way, but a
// judge that is kept.
v1::Verdict Attempt(const Workplace& place, const v1::Job& job, const std::stop_token& stop);

}  // namespace assay::worker
