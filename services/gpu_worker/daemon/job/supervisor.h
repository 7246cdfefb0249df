// Runs one judge after another on an assignment, and gathers what they find.
#pragma once

#include "assay/v1/worker_service.pb.h"
#include "gpu_worker/daemon/job/sandbox_supply.h"

namespace assay::worker {

struct Supervision {
  Runner& runner;
  const Device& device;
  DeviceShare::Turn& turn;
  std::stop_token stop;
  // Its sandboxes are used first, if it still has them. The candidate's folder outlives each
  // process, so that a crash does not cost the candidate its compiled kernels. It gets its judge
  // back if that one has done the whole job.
  SandboxPair& pair;
  // Dropped once the first judge is ready.
  StartLine::Ticket ticket;
  // If there is one, the audit ends once it has a failure that binds under it, and its grade.
  std::optional<v1::Policy> stop_under;
  // See wire::Assignment.
  int64_t round_bytes = 0;
  // For a measurement. See TaskNotes.
  std::optional<size_t> task;
};

// A fault of ours comes back as a halt with OUTCOME_ERROR. Throws only Stopped. No process is left
// either way, but a judge that the pair gets back.
v1::Verdict Supervise(Supervision supervision, const v1::Job& job, wire::CandidateMode mode);

}  // namespace assay::worker
