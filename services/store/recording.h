// Stores verdicts, many at a time, so that they share a pack and each change of a total.
#pragma once

#include "store/jobs.h"
#include "store/packing/columns.h"
#include "store/packing/outlines.h"

namespace assay::store {

// A verdict in the forms that are stored. Making it needs no database, so it holds up no write.
struct Record {
  Record(OpenJob its_job, const JobFacts& facts, const v1::Verdict& whole,
         std::optional<std::string> key = std::nullopt);

  OpenJob job;
  int64_t position;
  // It must last, unchanged, until the record is stored.
  const v1::Verdict* verdict;
  std::optional<std::string> reuse_key;
  std::string bytes;
  VerdictColumns columns;
  Outline outline;
};

// Each job keeps its lease, if it has one, so that a repeated report is recognised. Call it only
// inside Database::Write.
void StoreVerdicts(Database& database, const std::vector<Record>& records, double now);

}  // namespace assay::store
