// Measures a running sandbox against its limits.
#pragma once

#include <sys/types.h>

#include "gpu_worker/sandbox/spec.h"

namespace assay::sandbox {

// Says which limit the process group or its scratch folder exceeds, or nothing.
std::string FindExcess(pid_t group, const Spec& spec);

// How many processes the kernel has killed for lack of memory since it started.
int64_t HostOutOfMemoryKills();

// Such as "went over the limit of 64 MiB of output".
std::string OverLimit(int64_t bytes, const std::string& what);

}  // namespace assay::sandbox
