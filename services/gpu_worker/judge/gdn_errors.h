// The first half of a check of the GDN kernels: their distance from the fp64 oracle.
#pragma once

#include "gpu_worker/judge/daemon_link.h"

namespace assay::runner {

// The task's reference in fp64 is the oracle. Throws verify::Halt if either side does not answer,
// or the kernels are too far from it.
void HoldAgainstOracle(verify::Task& task, verify::Kernel& candidate, uint64_t seed,
                       DaemonLink& daemon);

}  // namespace assay::runner
