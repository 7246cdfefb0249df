#include "coordinator/job_rows.h"

#include <spdlog/fmt/fmt.h>

#include "common/policy.h"
#include "common/tokens.h"

namespace assay::coordinator {
namespace {

constexpr size_t kLeaseBytes = 16;

Needs NeedsIn(const Rows& row, int first_column) {
  return {row[first_column].getInt() != 0, row[first_column + 1].getInt64(),
          row[first_column + 2].getInt()};
}

}  // namespace

std::vector<int64_t> UnfinishedBatches(Database& database, int64_t first) {
  std::vector<int64_t> batches;
  Rows rows = database.Query(
      "SELECT id FROM batches WHERE finished < total AND cancelled_at IS NULL AND id >= ?", first);
  while (rows.Next()) batches.push_back(rows[0].getInt64());
  return batches;
}

std::optional<Schedule::Batch> ReadUnfinishedBatch(Database& database, int64_t batch) {
  Rows row = database.Query(
      "SELECT name, user, settings, total FROM batches "
      "WHERE id = ? AND finished < total AND cancelled_at IS NULL",
      batch);
  if (!row.Next()) return std::nullopt;
  Schedule::Batch found{row[0].getString(), row[1].getString(), MessageIn<v1::Settings>(row[2]),
                        row[3].getInt64()};
  Rows kinds = database.Query(
      "SELECT needs_compiler, needs_memory, lapses, count(*) FROM jobs INDEXED BY queued_jobs "
      "WHERE batch = ? AND state = 'queued' GROUP BY 1, 2, 3",
      batch);
  while (kinds.Next()) found.queued[NeedsIn(kinds, 0)] = kinds[3].getInt64();
  return found;
}

std::vector<OpenJob> LeasedJobs(Database& database, int64_t batch) {
  std::vector<OpenJob> jobs;
  Rows rows = database.Query(
      "SELECT id, kernel_id, needs_compiler, needs_memory, lapses, attempts, lease, worker "
      "FROM jobs INDEXED BY leased_jobs WHERE batch = ? AND state = 'leased'",
      batch);
  while (rows.Next()) {
    jobs.push_back({rows[0].getInt64(), batch, rows[1].getString(), NeedsIn(rows, 2),
                    rows[5].getInt(), rows[6].getString(), rows[7].getString()});
  }
  return jobs;
}

std::vector<OpenJob> QueuedJobs(Database& database, int64_t batch, int most) {
  std::vector<OpenJob> jobs;
  Rows rows = database.Query(
      "SELECT id, kernel_id, needs_compiler, needs_memory, lapses, attempts "
      "FROM jobs INDEXED BY queued_jobs WHERE batch = ? AND state = 'queued' LIMIT ?",
      batch, most);
  while (rows.Next()) {
    jobs.push_back(
        {rows[0].getInt64(), batch, rows[1].getString(), NeedsIn(rows, 2), rows[5].getInt()});
  }
  return jobs;
}

OpenJob LeaseJob(Database& database, const Schedule::Choice& choice, const std::string& worker,
                 double now, v1::Pair& pair) {
  OpenJob job{.batch = choice.batch, .needs = choice.needs, .worker = worker};
  {
    Rows next = database.Query(
        "SELECT jobs.id, kernel_id, attempts, task.code, kernel.code FROM jobs INDEXED BY "
        "queued_jobs "
        "JOIN sources task ON task.id = reference JOIN sources kernel ON kernel.id = candidate "
        "WHERE batch = ? AND state = 'queued' AND needs_compiler = ? AND needs_memory = ? "
        "AND lapses = ? ORDER BY jobs.id LIMIT 1",
        job.batch, static_cast<int>(job.needs.compiler), job.needs.memory_bytes, job.needs.lapses);
    if (!next.Next()) throw ServiceError("a queued job is not in the database");
    job.id = next[0].getInt64();
    job.kernel_id = next[1].getString();
    job.attempts = next[2].getInt() + 1;
    pair.set_id(job.kernel_id);
    pair.set_reference(next[3].getString());
    pair.set_candidate(next[4].getString());
  }
  // The prefix keeps new leases together in their index, whatever its size.
  job.lease = fmt::format("{:012x}{}", job.id, RandomToken(kLeaseBytes));
  database.Execute(
      "UPDATE jobs SET state = 'leased', attempts = ?, lease = ?, worker = ?, leased_at = ? "
      "WHERE id = ?",
      job.attempts, job.lease, worker, now, job.id);
  return job;
}

void QueueAgain(Database& database, const OpenJob& job) {
  database.Execute(
      "UPDATE jobs SET state = 'queued', lease = NULL, attempts = ?, needs_compiler = ?, "
      "needs_memory = ?, lapses = ? WHERE id = ?",
      job.attempts, static_cast<int>(job.needs.compiler), job.needs.memory_bytes, job.needs.lapses,
      job.id);
}

void StoreVerdict(Database& database, const OpenJob& job, const v1::Verdict& verdict, double now) {
  database.Execute(
      "INSERT INTO verdicts "
      "(job, batch, finished_at, outcome, loose_test, tolerance_free, device, verdict) "
      "VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
      job.id, job.batch, now, ShortName(verdict.outcome()),
      verdict.has_loose_test() ? std::optional<int>(verdict.loose_test()) : std::nullopt,
      static_cast<int>(verdict.tolerance_free()), verdict.device(), verdict);
  const int64_t row = database.LastRowId();
  for (const v1::Check& check : verdict.checks()) {
    database.Execute("INSERT OR IGNORE INTO checks VALUES (?, ?, ?)", row, check.id(),
                     ShortName(check.status()));
  }
  database.Execute("UPDATE jobs SET state = 'done', lease = nullif(?, ''), lapses = ? WHERE id = ?",
                   job.lease, job.needs.lapses, job.id);
  database.Execute("UPDATE batches SET finished = finished + 1 WHERE id = ?", job.batch);
}

}  // namespace assay::coordinator
