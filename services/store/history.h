// What is kept beside the verdicts: their running totals, and the results of workers' self-checks.
#pragma once

#include "assay/v1/audit_service.pb.h"
#include "store/database.h"

namespace assay::store {

// A batch's, read without reading a verdict.
struct Totals {
  struct Alike {
    std::string outcome;
    bool loose_accepted = false;
    bool tolerance_free = false;
    int64_t kernels = 0;
  };
  // Of the judged kernels.
  struct OfCheck {
    std::string id;
    int64_t failed = 0;
    int64_t applied = 0;
  };

  std::vector<Alike> outcomes;
  std::vector<OfCheck> checks;
};
Totals TotalsOf(Database& database, const std::string& batch_id);

// Neither of these counts a verdict whose outcome is `error`.
int64_t VerdictsSince(Database& database, double time);
// In each of the steps, oldest first. All are in minutes, and the last step ends at `end`.
std::vector<int64_t> VerdictsOverTime(Database& database, int64_t end, int64_t step, int steps);

// `device` is an index into the worker's. A result that is stored already is passed over.
void StoreSelfCheck(Database& database, const v1::WorkerStatus& worker, int device,
                    const v1::GdnResult& result);

}  // namespace assay::store
