#include "store/pruning.h"

#include <set>

#include "store/packing/packs.h"

namespace assay::store {
namespace {

constexpr int kJobsAWrite = 200;

// Those in one pack, which is so rewritten only once. Returns whether there was any verdict left.
bool RemoveSomeVerdicts(Database& database, int64_t batch) {
  const std::vector<int64_t> pack = database.Numbers(
      "SELECT last FROM packs WHERE last >= (SELECT min(id) FROM verdicts WHERE batch = ?) "
      "ORDER BY last LIMIT 1",
      batch);
  if (pack.empty()) return false;
  database.Execute("DELETE FROM verdicts WHERE batch = ? AND id <= ?", batch, pack[0]);
  Repack(database, pack[0], pack[0]);
  return true;
}

// Returns whether there was any left.
bool RemoveAnOutline(Database& database, int64_t batch) {
  database.Execute(
      "DELETE FROM outlines WHERE rowid = (SELECT rowid FROM outlines WHERE batch = ? LIMIT 1)",
      batch);
  return database.RowsChanged() > 0;
}

// Returns whether there was any job left.
bool RemoveSomeJobs(Database& database, int64_t batch) {
  std::vector<int64_t> jobs;
  std::set<int64_t> sources;
  for (Rows rows = database.Query(
           "SELECT id, reference, candidate, details FROM jobs WHERE batch = ? LIMIT ?", batch,
           kJobsAWrite);
       rows.Next();) {
    jobs.push_back(rows[0].getInt64());
    sources.insert({rows[1].getInt64(), rows[2].getInt64(), rows[3].getInt64()});
  }
  for (const int64_t job : jobs) database.Execute("DELETE FROM jobs WHERE id = ?", job);
  for (const int64_t source : sources) {
    database.Execute(
        "DELETE FROM sources WHERE id = ?1 "
        "AND NOT EXISTS (SELECT 1 FROM jobs WHERE reference = ?1) "
        "AND NOT EXISTS (SELECT 1 FROM jobs WHERE candidate = ?1) "
        "AND NOT EXISTS (SELECT 1 FROM jobs WHERE details = ?1)",
        source);
  }
  return !jobs.empty();
}

}  // namespace

void RemoveBatch(Database& database, int64_t batch) {
  for (bool more = true; more;) {
    database.Write([&] {
      more = RemoveSomeVerdicts(database, batch) || RemoveAnOutline(database, batch) ||
             RemoveSomeJobs(database, batch);
      if (!more) database.Execute("DELETE FROM batches WHERE id = ?", batch);
    });
  }
}

void RemoveIncompleteBatches(Database& database, const std::atomic<int>& live_submissions) {
  const std::vector<int64_t> batches = database.Read([&] {
    if (live_submissions > 0) return std::vector<int64_t>();
    return database.Numbers("SELECT id FROM batches WHERE total IS NULL");
  });
  for (const int64_t batch : batches) RemoveBatch(database, batch);
}

std::vector<int64_t> BatchesFinishedBy(Database& database, double time) {
  return database.Read([&] {
    return database.Numbers(
        "SELECT id FROM batches WHERE created_at <= ?1 AND finished = total AND ?1 >= "
        "(SELECT finished_at FROM verdicts WHERE batch = batches.id ORDER BY id DESC LIMIT 1)",
        time);
  });
}

v1::PruneBatchesResponse PruneBatches(Database& database, double finished_by,
                                      const std::stop_token& stop) {
  v1::PruneBatchesResponse pruned;
  for (const int64_t batch : BatchesFinishedBy(database, finished_by)) {
    if (stop.stop_requested()) break;
    int64_t kernels = 0;
    database.Write([&] {
      if (Rows row = database.Query("SELECT total FROM batches WHERE id = ?", batch); row.Next())
        kernels = row[0].getInt64();
      database.Execute("UPDATE batches SET total = NULL, client_key = NULL WHERE id = ?", batch);
    });
    if (kernels == 0) continue;  // Another call is removing it.
    RemoveBatch(database, batch);
    pruned.set_batches(pruned.batches() + 1);
    pruned.set_kernels(pruned.kernels() + kernels);
  }
  return pruned;
}

}  // namespace assay::store
