#include "store/history.h"

namespace assay::dashboard {

v1::Batch FindBatch(coordinator::Database& database, const std::string& batch_id) {
  return database.Read([&] {
    coordinator::Rows row = database.Query(
        "SELECT created_at, settings, total, finished, user, cancelled_at NOT NULL "
        "FROM batches WHERE name = ? AND total NOT NULL",
        batch_id);
    if (!row.Next()) throw NotFound("there is no such batch; it may have been pruned");
    v1::Batch batch;
    batch.set_batch_id(batch_id);
    batch.set_created_at(row[0].getDouble());
    *batch.mutable_settings() = coordinator::MessageIn<v1::Settings>(row[1]);
    batch.set_total(row[2].getInt64());
    batch.set_finished(row[3].getInt64());
    batch.set_user(row[4].getString());
    batch.set_cancelled(row[5].getInt() != 0);
    return batch;
  });
}

int64_t VerdictsSince(coordinator::Database& database, double time) {
  return database.Read([&] {
    coordinator::Rows row = database.Query(
        "SELECT count(*) FROM verdicts WHERE finished_at >= ? AND outcome != 'error'", time);
    row.Next();
    return row[0].getInt64();
  });
}

std::vector<int64_t> VerdictsOverTime(coordinator::Database& database, int64_t end, int64_t step,
                                      int steps) {
  return database.Read([&] {
    const int64_t start = end - steps * step;
    std::vector<int64_t> counts(steps);
    coordinator::Rows rows = database.Query(
        "SELECT minute, verdicts FROM minute_counts WHERE minute >= ? AND minute < ?", start, end);
    while (rows.Next()) counts.at((rows[0].getInt64() - start) / step) += rows[1].getInt64();
    return counts;
  });
}

}  // namespace assay::dashboard
