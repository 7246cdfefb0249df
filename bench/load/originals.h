// The pairs that a benchmark submits, and the evidence that its workers report.
#pragma once

#include <string>
#include <vector>

#include "assay/v1/audit_service.pb.h"

namespace assay::load {

struct Originals {
  std::vector<v1::Pair> pairs;
  // Each original many times over, and each time with other figures and seeds, so that copies
  // compress no better than new verdicts would.
  std::vector<v1::Verdict> evidence;
};

// Those of the database's newest batch that has verdicts, or made-up ones if the path is empty.
// Throws InputError.
Originals OriginalsIn(const std::string& database);

}  // namespace assay::load
