#include "dashboard/stored.h"

#include "common/policy.h"

namespace assay::dashboard {

void Counts::Add(const std::string& outcome, bool loose_accepted, bool tolerance_free,
                 int64_t kernels) {
  outcomes_[outcome] += kernels;
  const bool judged =
      outcome != ShortName(v1::OUTCOME_TASK_DEFECT) && outcome != ShortName(v1::OUTCOME_ERROR);
  if (loose_accepted && judged) loose_accepted_ += kernels;
  if (loose_accepted && outcome == ShortName(v1::OUTCOME_FAIL)) missed_ += kernels;
  if (tolerance_free) tolerance_free_ += kernels;
}

Json Counts::AsJson() const {
  return {{"outcomes", outcomes_},
          {"loose_accepted", loose_accepted_},
          {"missed", missed_},
          {"tolerance_free", tolerance_free_}};
}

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

Counts CountStored(coordinator::Database& database, const std::string& batch_id) {
  return database.Read([&] {
    Counts counts;
    coordinator::Rows rows = database.Query(
        "SELECT outcome, loose_test, tolerance_free, count(*) FROM verdicts "
        "WHERE batch = (SELECT id FROM batches WHERE name = ?) GROUP BY 1, 2, 3",
        batch_id);
    while (rows.Next()) {
      counts.Add(rows[0].getString(), rows[1].getInt() != 0, rows[2].getInt() != 0,
                 rows[3].getInt64());
    }
    return counts;
  });
}

std::vector<int64_t> VerdictsOverTime(coordinator::Database& database, double end, double step,
                                      int steps) {
  return database.Read([&] {
    std::vector<int64_t> counts;
    for (int ago = steps; ago > 0; --ago) {
      coordinator::Rows row =
          database.Query("SELECT count(*) FROM verdicts WHERE finished_at >= ? AND finished_at < ?",
                         end - ago * step, end - (ago - 1) * step);
      row.Next();
      counts.push_back(row[0].getInt64());
    }
    return counts;
  });
}

}  // namespace assay::dashboard
