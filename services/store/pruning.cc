#include "store/pruning.h"

#include <algorithm>
#include <set>

#include "store/packing/packs.h"

namespace assay::store {
namespace {

constexpr int kJobsAWrite = 200;
constexpr size_t kMostHintsHeld = 1'500'000;

// The keys in `source_hints` of sources that were removed.
using Hints = std::vector<std::array<char, 8>>;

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

// The ids that a batch's remaining jobs lie between.
struct JobRange {
  int64_t first;
  int64_t last;
};

JobRange JobsOf(Database& database, int64_t batch) {
  return database.Read([&] {
    Rows row = database.Query("SELECT min(+id), max(+id) FROM jobs WHERE batch = ?", batch);
    row.Next();
    return JobRange{row[0].getInt64(), row[1].getInt64()};
  });
}

// By id, as they and their sources lie. The batch's index would take them by name, and so write a
// page for every few. Returns whether there was any job left.
bool RemoveSomeJobs(Database& database, int64_t batch, JobRange& range, Hints& hints) {
  std::vector<int64_t> jobs;
  std::set<int64_t> sources;
  for (Rows rows = database.Query("SELECT id, reference, candidate, details FROM jobs NOT INDEXED "
                                  "WHERE id BETWEEN ? AND ? AND batch = ? ORDER BY id LIMIT ?",
                                  range.first, range.last, batch, kJobsAWrite);
       rows.Next();) {
    jobs.push_back(rows[0].getInt64());
    sources.insert({rows[1].getInt64(), rows[2].getInt64(), rows[3].getInt64()});
  }
  if (jobs.empty()) return false;
  range.first = jobs.back();
  for (const int64_t job : jobs) database.Execute("DELETE FROM jobs WHERE id = ?", job);
  for (const int64_t source : sources) {
    Rows unused = database.Query(
        "SELECT sha256 FROM sources WHERE id = ?1 "
        "AND NOT EXISTS (SELECT 1 FROM jobs WHERE reference = ?1) "
        "AND NOT EXISTS (SELECT 1 FROM jobs WHERE candidate = ?1) "
        "AND NOT EXISTS (SELECT 1 FROM jobs WHERE details = ?1)",
        source);
    if (!unused.Next()) continue;
    BytesIn(unused[0]).copy(hints.emplace_back().data(), sizeof(Hints::value_type));
    database.Execute("DELETE FROM sources WHERE id = ?", source);
  }
  return true;
}

// A text that has been submitted again since keeps its hint.
void RemoveHints(Database& database, Hints& hints) {
  // Few enough for a short write, even if each is on a page of its own.
  constexpr int kHintsAWrite = 1000;
  std::ranges::sort(hints);
  while (!hints.empty()) {
    database.Write([&] {
      for (int count = 0; count < kHintsAWrite && !hints.empty(); ++count, hints.pop_back()) {
        database.Execute(
            "DELETE FROM source_hints WHERE start = ? AND NOT EXISTS "
            "(SELECT 1 FROM sources WHERE id = source AND substr(sha256, 1, 8) = start)",
            Blob{{hints.back().data(), hints.back().size()}});
      }
    });
  }
}

void RemoveBatch(Database& database, int64_t batch, Hints& hints) {
  JobRange jobs = JobsOf(database, batch);
  for (bool more = true; more;) {
    database.Write([&] {
      more = RemoveSomeVerdicts(database, batch) || RemoveAnOutline(database, batch) ||
             RemoveSomeJobs(database, batch, jobs, hints);
      if (!more) database.Execute("DELETE FROM batches WHERE id = ?", batch);
    });
    if (hints.size() > kMostHintsHeld) RemoveHints(database, hints);
  }
}

}  // namespace

void RemoveBatch(Database& database, int64_t batch) {
  Hints hints;
  RemoveBatch(database, batch, hints);
  RemoveHints(database, hints);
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
  Hints hints;
  for (const int64_t batch : BatchesFinishedBy(database, finished_by)) {
    if (stop.stop_requested()) break;
    int64_t kernels = 0;
    database.Write([&] {
      if (Rows row = database.Query("SELECT total FROM batches WHERE id = ?", batch); row.Next())
        kernels = row[0].getInt64();
      database.Execute("UPDATE batches SET total = NULL, client_key = NULL WHERE id = ?", batch);
    });
    if (kernels == 0) continue;  // Another call is removing it.
    RemoveBatch(database, batch, hints);
    pruned.set_batches(pruned.batches() + 1);
    pruned.set_kernels(pruned.kernels() + kernels);
  }
  RemoveHints(database, hints);
  return pruned;
}

}  // namespace assay::store
