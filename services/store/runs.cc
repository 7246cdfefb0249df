#include "store/runs.h"

#include "store/packing/outlines.h"
#include "verdict/rates/statistics.h"

namespace assay::store {
namespace {

// Names as `placed` the run's batches between two rows. ?1 is the run, and ?2 is `by_step`.
std::string OfPlacedBatches(const char* query) {
  return std::string(R"sql(
    WITH placed AS (
      SELECT run.batch AS row, batches.name AS batch_id,
             iif(?2, (SELECT CAST(value AS INTEGER) FROM labels
                      WHERE batch = run.batch AND name = 'step'
                        AND value NOT GLOB '*[^0-9]*' AND length(value) <= 15),
                 CAST(created_at / 60 AS INTEGER)) AS place
      FROM labels run CROSS JOIN batches ON batches.id = run.batch
      WHERE run.name = 'run' AND run.value = ?1 AND run.batch BETWEEN ?3 AND ?4 AND total NOT NULL)
  )sql") +
         query;
}

const std::string kRunOutcomes = OfPlacedBatches(R"sql(
  SELECT place, min(row), max(row), sum(kernels), sum(kernels * (outcome = 'pass')), sum(decoys),
         sum(rewarded), sum(reward_sum)
  FROM placed CROSS JOIN outcome_counts ON batch = row GROUP BY place)sql");

const std::string kRunFailures = OfPlacedBatches(R"sql(
  SELECT place, check_id, sum(failed) FROM placed CROSS JOIN check_counts ON batch = row
  WHERE failed > 0 GROUP BY place, check_id)sql");

// The totals say how many kernels of a sort each batch has, so only a page's batches are read.
const std::string kRunBatches = OfPlacedBatches(R"sql(
  SELECT row, batch_id, place,
         (SELECT CASE ?7 WHEN 'pass' THEN sum(kernels * (outcome = 'pass'))
                         WHEN 'decoy' THEN sum(decoys) WHEN 'masked' THEN sum(kernels - rewarded)
                         WHEN 'rewarded' THEN sum(rewarded)
                         ELSE (SELECT failed FROM check_counts
                               WHERE batch = row AND check_id = ?7) END
          FROM outcome_counts WHERE batch = row)
  FROM placed WHERE place BETWEEN ?5 AND ?6 ORDER BY row)sql");

bool IsOfSort(const Listing& listing, std::string_view sort) {
  if (sort == "pass") return listing.outcome == v1::OUTCOME_PASS;
  if (sort == "decoy") return listing.decoy;
  if (sort == "masked") return !listing.rewarded;
  if (sort == "rewarded") return listing.rewarded;
  return listing.Failed(sort) && IsJudged(listing.outcome);
}

std::vector<int64_t> RowsOfSort(Database& database, int64_t batch, std::string_view sort,
                                int64_t skipped, int64_t wanted) {
  std::vector<int64_t> rows;
  const auto take = [&](int64_t row, int64_t /*position*/, std::string_view entry) {
    if (std::ssize(rows) < wanted && IsOfSort(Listing(Fields(entry)), sort) && --skipped < 0)
      rows.push_back(row);
  };
  int64_t cursor = 0;
  while (std::ssize(rows) < wanted && VisitOutlines(database, batch, kListed, cursor, take)) {
  }
  return rows;
}

std::optional<int64_t> PlaceIn(const SQLite::Column& column) {
  return column.isNull() ? std::nullopt : std::optional(column.getInt64());
}

}  // namespace

std::vector<TrainingRun> ListRuns(Database& database, int most) {
  // It leaps from name to name, where DISTINCT would visit each batch.
  constexpr const char* kQuery = R"sql(
    WITH RECURSIVE runs (run) AS (
      SELECT min(value) FROM labels WHERE name = 'run' UNION ALL
      SELECT (SELECT min(value) FROM labels WHERE name = 'run' AND value > run) FROM runs
      WHERE run NOT NULL)
    SELECT run, EXISTS (SELECT 1 FROM labels WHERE batch = newest AND name = 'step')
    FROM (SELECT run, (SELECT max(batch) FROM labels WHERE name = 'run' AND value = run) AS newest
          FROM runs WHERE run NOT NULL)
    ORDER BY newest DESC LIMIT ?)sql";
  return database.Read([&] {
    std::vector<TrainingRun> runs;
    for (Rows rows = database.Query(kQuery, most); rows.Next();)
      runs.push_back({rows[0].getString(), rows[1].getInt() != 0});
    return runs;
  });
}

RunPart ReadRunPart(Database& database, const TrainingRun& run, int64_t after, int batches) {
  return database.Read([&] {
    // While it is open, the other queries see the same moment.
    Rows span = database.Query(
        "SELECT max(batch), count(*), min(finished IS total) FROM "
        "(SELECT batch FROM labels WHERE name = 'run' AND value = ? AND batch > ? "
        "ORDER BY batch LIMIT ?) CROSS JOIN batches ON id = batch",
        run.name, after, batches);
    span.Next();
    const int64_t last = span[0].getInt64();
    RunPart part{.next = span[1].getInt() == batches ? last : 0,
                 .is_finished = span[2].getInt() != 0};
    const auto query = [&](const std::string& sql) {
      return database.Query(sql.c_str(), run.name, static_cast<int>(run.by_step), after + 1, last);
    };
    for (Rows rows = query(kRunOutcomes); rows.Next();) {
      part.points[PlaceIn(rows[0])] = {rows[1].getInt64(), rows[2].getInt64(), rows[3].getInt64(),
                                       rows[4].getInt64(), rows[5].getInt64(), rows[6].getInt64(),
                                       rows[7].getDouble()};
    }
    for (Rows rows = query(kRunFailures); rows.Next();)
      part.points[PlaceIn(rows[0])].failures[rows[1].getString()] = rows[2].getInt64();
    return part;
  });
}

std::vector<RunKernel> ListRunKernels(Database& database, const TrainingRun& run,
                                      const RunFilter& filter, int64_t offset, int most) {
  return database.Read([&] {
    std::vector<RunKernel> kernels;
    Rows batches = database.Query(kRunBatches.c_str(), run.name, static_cast<int>(run.by_step),
                                  filter.first, filter.last, filter.from, filter.to, filter.sort);
    while (std::ssize(kernels) < most && batches.Next()) {
      const int64_t count = batches[3].getInt64();
      const int64_t skipped = std::min(offset, count);
      offset -= skipped;
      const int64_t wanted = std::min<int64_t>(count - skipped, most - std::ssize(kernels));
      for (const int64_t row :
           RowsOfSort(database, batches[0].getInt64(), filter.sort, skipped, wanted)) {
        Rows rows = database.Query(
            "SELECT kernel_id, outcome, reward, reason FROM verdicts JOIN jobs ON jobs.id = job "
            "WHERE verdicts.id = ?",
            row);
        rows.Next();
        kernels.push_back({batches[1].getString(), batches[2].getInt64(), rows[0].getString(),
                           rows[1].getString(),
                           rows[2].isNull() ? std::nullopt : std::optional(rows[2].getDouble()),
                           rows[3].getString()});
      }
    }
    return kernels;
  });
}

}  // namespace assay::store
