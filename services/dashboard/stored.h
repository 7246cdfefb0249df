// What the database's indexes can tell at once, without reading a verdict.
#pragma once

#include "analysis/statistics.h"
#include "assay/v1/audit_service.pb.h"
#include "coordinator/database.h"
#include "dashboard/json.h"

namespace assay::dashboard {

// A batch's headline figures.
class Counts {
 public:
  void Add(const std::string& outcome, bool loose_accepted, bool tolerance_free, int64_t kernels);
  [[nodiscard]] Json AsJson() const;

 private:
  std::map<std::string, int64_t> outcomes_;
  // Among those that were judged.
  int64_t loose_accepted_ = 0;
  // Those that the loose test accepts and that fail.
  int64_t missed_ = 0;
  int64_t tolerance_free_ = 0;
};

// Throws NotFound.
v1::Batch FindBatch(coordinator::Database& database, const std::string& batch_id);

Counts CountStored(coordinator::Database& database, const std::string& batch_id);

// How many verdicts were stored in each of the steps, oldest first. The last one ends at `end`.
std::vector<int64_t> VerdictsOverTime(coordinator::Database& database, double end, double step,
                                      int steps);

}  // namespace assay::dashboard
