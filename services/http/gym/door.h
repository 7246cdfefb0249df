// KernelGYM's HTTP routes, for callers who may submit and read.
#pragma once

#include "coordinator/coordinator.h"

namespace assay::http::gym {

// Null if the options have no address for it. Throws InputError if that or the certificate cannot
// be used. Every task is judged under the policy.
coordinator::Running Open(const coordinator::Inside& inside, const v1::Policy& policy);

}  // namespace assay::http::gym
