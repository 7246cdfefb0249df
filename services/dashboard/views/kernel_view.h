// All that a kernel's page shows.
#pragma once

#include "assay/v1/audit_service.pb.h"
#include "dashboard/views/json.h"
#include "verdict/views/location.h"

namespace assay::dashboard {

// The pair and the verdict may each be absent. The replay command reads from `location`.
Json KernelView(v1::GetKernelResponse kernel, const Location& location);

}  // namespace assay::dashboard
