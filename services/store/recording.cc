#include "store/recording.h"

#include "store/packing/packs.h"
#include "verdict/rates/statistics.h"

namespace assay::store {
namespace {

// Returns its row.
int64_t InsertVerdict(Database& database, const Record& record, double now) {
  const v1::Verdict& verdict = *record.verdict;
  const OpenJob& job = record.job;
  database.Execute("UPDATE jobs SET state = 'done', lease = nullif(?, ''), lapses = ? WHERE id = ?",
                   job.lease, job.needs.lapses, job.id);
  database.Execute(
      "INSERT INTO verdicts VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, from_hex(?))",
      job.id, job.batch, record.position, now, ShortName(verdict.outcome()),
      verdict.has_loose_test() ? std::optional<int>(verdict.loose_test()) : std::nullopt,
      static_cast<int>(verdict.tolerance_free()), record.columns.reward, record.columns.decoy,
      record.columns.failed_checks, verdict.device(), verdict.task(), record.columns.reason,
      record.reuse_key);
  return database.LastRowId();
}

// By their rows.
using Records = std::map<int64_t, const Record*>;

void CountChecks(Database& database, int64_t batch, const Records& records) {
  struct Count {
    Share failures;
    // A faulty worker may name a check twice.
    int64_t last_row = 0;
  };
  std::map<std::string_view, Count> counts;
  for (const auto& [row, record] : records) {
    if (!IsJudged(record->verdict->outcome())) continue;
    for (const v1::Check& check : record->verdict->checks()) {
      if (check.status() == v1::Check::STATUS_NOT_APPLICABLE) continue;
      if (Count& count = counts[check.id()]; std::exchange(count.last_row, row) != row)
        count.failures.Add(check.status() == v1::Check::STATUS_FAIL);
    }
  }
  for (const auto& [id, count] : counts) {
    database.Execute(
        "INSERT INTO check_counts VALUES (?1, ?2, ?3, ?4) "
        "ON CONFLICT DO UPDATE SET applied = applied + ?3, failed = failed + ?4",
        batch, std::string(id), count.failures.of, count.failures.count);
  }
}

void AddToBatch(Database& database, int64_t batch, const Records& records) {
  CountChecks(database, batch, records);
  const int64_t added = std::ssize(records);
  database.Execute("UPDATE batches SET finished = finished + ? WHERE id = ?", added, batch);
  OutlineWriter outlines = NewOutlinesOf(database, batch);
  for (const auto& [row, record] : records) outlines.Add(row, record->position, record->outline);
  outlines.Flush();
  MergeOutlinesIfDue(database, batch, added);
}

}  // namespace

Record::Record(OpenJob its_job, const JobFacts& facts, const v1::Verdict& whole,
               std::optional<std::string> key)
    : job(std::move(its_job)),
      position(facts.position),
      verdict(&whole),
      reuse_key(std::move(key)),
      bytes(whole.SerializeAsString()),
      columns(whole),
      outline(OutlineOf(whole, columns)) {}

void StoreVerdicts(Database& database, const std::vector<Record>& records, double now) {
  if (records.empty()) return;
  std::map<int64_t, Records> by_batch;
  PackWriter packs = NewPacks(database);
  int64_t row = 0;
  for (const Record& record : records) {
    row = InsertVerdict(database, record, now);
    packs.Add(row, record.bytes);
    by_batch[record.job.batch][row] = &record;
  }
  packs.Flush();
  MergePacksIfDue(database, row - std::ssize(records) + 1, row);
  for (const auto& [batch, its_records] : by_batch) AddToBatch(database, batch, its_records);
}

}  // namespace assay::store
