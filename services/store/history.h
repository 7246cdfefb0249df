// What the database can tell at once, without reading a verdict.
#pragma once

#include "assay/v1/audit_service.pb.h"
#include "store/database.h"

namespace assay::dashboard {

// Throws NotFound.
v1::Batch FindBatch(coordinator::Database& database, const std::string& batch_id);

// Neither of these counts a verdict whose outcome is `error`.
int64_t VerdictsSince(coordinator::Database& database, double time);

// In each of the steps, oldest first. All are in minutes, and the last step ends at `end`.
std::vector<int64_t> VerdictsOverTime(coordinator::Database& database, int64_t end, int64_t step,
                                      int steps);

}  // namespace assay::dashboard
