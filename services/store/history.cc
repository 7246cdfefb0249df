#include "store/history.h"

#include "verdict/policy.h"

namespace assay::store {

Totals TotalsOf(Database& database, const std::string& batch_id) {
  return database.Read([&] {
    Totals totals;
    Rows outcomes = database.Query(
        "SELECT outcome, loose_accepted, tolerance_free, kernels "
        "FROM batches JOIN outcome_counts ON batch = id WHERE name = ?",
        batch_id);
    while (outcomes.Next()) {
      totals.outcomes.push_back({outcomes[0].getString(), outcomes[1].getInt() != 0,
                                 outcomes[2].getInt() != 0, outcomes[3].getInt64()});
    }
    Rows checks = database.Query(
        "SELECT check_id, failed, applied FROM batches JOIN check_counts ON batch = id "
        "WHERE name = ?",
        batch_id);
    while (checks.Next())
      totals.checks.push_back({checks[0].getString(), checks[1].getInt64(), checks[2].getInt64()});
    return totals;
  });
}

int64_t VerdictsSince(Database& database, double time) {
  return database.Read([&] {
    return database
        .Numbers("SELECT count(*) FROM verdicts WHERE finished_at >= ? AND outcome != 'error'",
                 time)
        .at(0);
  });
}

std::vector<int64_t> VerdictsOverTime(Database& database, int64_t end, int64_t step, int steps) {
  return database.Read([&] {
    const int64_t start = end - steps * step;
    std::vector<int64_t> counts(steps);
    Rows rows = database.Query(
        "SELECT minute, verdicts FROM minute_counts WHERE minute >= ? AND minute < ?", start, end);
    while (rows.Next()) counts.at((rows[0].getInt64() - start) / step) += rows[1].getInt64();
    return counts;
  });
}

void StoreSelfCheck(Database& database, const v1::WorkerStatus& worker, int device,
                    const v1::GdnResult& result) {
  database.Write([&] {
    database.Execute(
        "INSERT OR IGNORE INTO gdn_results (worker, device_index, member, finished_at, device, "
        "back_end, outcome, fp16_error, bf16_error, reason) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        worker.name(), device, result.member(), result.finished_at(), worker.devices(device).name(),
        result.back_end(), ShortName(result.outcome()),
        result.has_fp16_error() ? std::optional(result.fp16_error()) : std::nullopt,
        result.has_bf16_error() ? std::optional(result.bf16_error()) : std::nullopt,
        result.reason());
  });
}

}  // namespace assay::store
