// The coordinator's HTTP side: the dashboard and /metrics for those who may read, and /healthz for
// anyone. Without tokens, /metrics is for anyone too, and the dashboard for the owner.
#pragma once

#include "coordinator/coordinator.h"

namespace assay::http {

// Null if the options have no HTTP address. Throws InputError if that or the certificate cannot be
// used.
coordinator::Running Open(const coordinator::Inside& inside);

}  // namespace assay::http
