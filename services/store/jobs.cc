#include "store/jobs.h"

#include <spdlog/fmt/fmt.h>

#include <charconv>

#include "base/tokens.h"
#include "store/batches.h"
#include "store/packing/packs.h"

namespace assay::store {
namespace {

constexpr size_t kLeaseBytes = 16;
// A lease starts with its job's row, in hexadecimal, so leases need no index.
constexpr size_t kJobDigits = 12;

int64_t JobNamedBy(std::string_view lease) {
  int64_t job = 0;
  std::from_chars(lease.data(), lease.data() + std::min(lease.size(), kJobDigits), job, 16);
  return job;
}

Needs NeedsIn(const Rows& row, int first_column) {
  return {row[first_column].getInt(), row[first_column + 1].getInt64(),
          row[first_column + 2].getInt()};
}

// The columns are id, batch, kernel_id, the three of its needs, attempts, lease and worker.
std::vector<OpenJob> JobsIn(Rows rows) {
  std::vector<OpenJob> jobs;
  while (rows.Next()) {
    jobs.push_back({rows[0].getInt64(), rows[1].getInt64(), rows[2].getString(), NeedsIn(rows, 3),
                    rows[6].getInt(), rows[7].getString(), rows[8].getString()});
  }
  return jobs;
}

}  // namespace

std::vector<int64_t> UnfinishedBatches(Database& database, int64_t first) {
  return database.Numbers(
      "SELECT id FROM batches WHERE finished < total AND cancelled_at IS NULL AND id >= ?", first);
}

int64_t NextBatchRow(Database& database) {
  return database.Numbers("SELECT max(id) FROM batches").at(0) + 1;
}

std::optional<OpenBatch> ReadUnfinishedBatch(Database& database, int64_t batch) {
  Rows row = database.Query(
      "SELECT name, user, settings, total, created_at FROM batches "
      "WHERE id = ? AND finished < total AND cancelled_at IS NULL",
      batch);
  if (!row.Next()) return std::nullopt;
  OpenBatch found{row[0].getString(), row[1].getString(), MessageIn<v1::Settings>(row[2]),
                  row[3].getInt64(), row[4].getDouble()};
  Rows kinds = database.Query(
      "SELECT needs_compiler, needs_memory, lapses, count(*) FROM jobs INDEXED BY queued_jobs "
      "WHERE batch = ? AND state = 'queued' GROUP BY 1, 2, 3",
      batch);
  while (kinds.Next()) found.queued[NeedsIn(kinds, 0)] = kinds[3].getInt64();
  return found;
}

std::optional<OpenBatch> MarkCancelled(Database& database, int64_t batch, double now) {
  Rows row = database.Query(
      "UPDATE batches SET cancelled_at = coalesce(cancelled_at, ?) "
      "WHERE id = ? AND finished < total RETURNING name, settings",
      now, batch);
  if (!row.Next()) return std::nullopt;
  return OpenBatch{.name = row[0].getString(), .settings = MessageIn<v1::Settings>(row[1])};
}

std::vector<int64_t> HalfCancelledBatches(Database& database) {
  return database.Numbers(
      "SELECT id FROM batches WHERE finished < total AND cancelled_at NOT NULL");
}

std::vector<OpenJob> LeasedJobs(Database& database, int64_t batch) {
  return JobsIn(database.Query(
      "SELECT id, batch, kernel_id, needs_compiler, needs_memory, lapses, attempts, lease, worker "
      "FROM jobs INDEXED BY leased_jobs WHERE batch = ? AND state = 'leased'",
      batch));
}

std::vector<OpenJob> QueuedJobs(Database& database, int64_t batch, int most) {
  return JobsIn(database.Query(
      "SELECT id, batch, kernel_id, needs_compiler, needs_memory, lapses, attempts, '', '' "
      "FROM jobs INDEXED BY queued_jobs WHERE batch = ? AND state = 'queued' LIMIT ?",
      batch, most));
}

OpenJob NextJob(Database& database, int64_t batch, const Needs& needs, const std::string& follows) {
  const auto job_in = [&](const Rows& row) {
    return OpenJob{row[0].getInt64(), batch, row[1].getString(), needs, row[2].getInt()};
  };
  if (!follows.empty()) {
    Rows alike = database.Query(
        "SELECT id, kernel_id, attempts FROM jobs INDEXED BY queued_jobs_by_task "
        "WHERE batch = ? AND state = 'queued' "
        "AND reference = (SELECT reference FROM jobs WHERE id = ? AND lease = ? AND batch = ?) "
        "AND needs_compiler = ? AND needs_memory = ? AND lapses = ? "
        "ORDER BY effort DESC, id LIMIT 1",
        batch, JobNamedBy(follows), follows, batch, needs.compilers, needs.memory_bytes,
        needs.lapses);
    if (alike.Next()) return job_in(alike);
  }
  Rows next = database.Query(
      "SELECT id, kernel_id, attempts FROM jobs INDEXED BY queued_jobs "
      "WHERE batch = ? AND state = 'queued' AND needs_compiler = ? AND needs_memory = ? "
      "AND lapses = ? ORDER BY effort DESC, earlier_of_task, id LIMIT 1",
      batch, needs.compilers, needs.memory_bytes, needs.lapses);
  if (!next.Next()) throw ServiceError("a queued job is not in the database");
  return job_in(next);
}

bool HasMoreOfTask(Database& database, const OpenJob& job) {
  return database
      .Query(
          "SELECT 1 FROM jobs INDEXED BY queued_jobs_by_task WHERE batch = ? AND state = 'queued' "
          "AND reference = (SELECT reference FROM jobs WHERE id = ?) LIMIT 1",
          job.batch, job.id)
      .Next();
}

JobFacts FactsOf(Database& database, const OpenJob& job) {
  Rows row = database.Query(
      "SELECT decompressed(rest.frame), lower(hex(model.sha256)), lower(hex(kernel.sha256)), "
      "candidate, seed_drawn, created_at, leased_at, position "
      "FROM jobs JOIN batches ON batches.id = batch "
      "JOIN sources model ON model.id = reference JOIN sources kernel ON kernel.id = candidate "
      "LEFT JOIN sources rest ON rest.id = details "
      "WHERE jobs.id = ?",
      job.id);
  if (!row.Next()) throw ServiceError("an open job is not in the database");
  return {.details = MessageIn<v1::Pair>(row[0]),
          .reference_sha256 = row[1].getString(),
          .candidate_sha256 = row[2].getString(),
          .candidate_row = row[3].getInt64(),
          .position = row[7].getInt64(),
          .seed_drawn = row[4].getInt() != 0,
          .submitted_at = row[5].getDouble(),
          .leased_at = row[6].isNull() ? std::nullopt : std::optional(row[6].getDouble())};
}

v1::Pair LeaseJob(Database& database, OpenJob& job, const std::string& worker, double now) {
  ++job.attempts;
  job.worker = worker;
  job.lease = fmt::format("{:0{}x}{}", job.id, kJobDigits, RandomToken(kLeaseBytes));
  database.Execute(
      "UPDATE jobs SET state = 'leased', attempts = ?, lease = ?, worker = ?, leased_at = ? "
      "WHERE id = ?",
      job.attempts, job.lease, worker, now, job.id);
  return PairOf(database, job.id);
}

void QueueAgain(Database& database, const OpenJob& job) {
  database.Execute(
      "UPDATE jobs SET state = 'queued', lease = NULL, attempts = ?, needs_compiler = ?, "
      "needs_memory = ?, lapses = ? WHERE id = ?",
      job.attempts, job.needs.compilers, job.needs.memory_bytes, job.needs.lapses, job.id);
}

bool WasReported(Database& database, const std::string& lease) {
  return database
      .Query("SELECT 1 FROM jobs WHERE id = ? AND lease = ? AND state = 'done'", JobNamedBy(lease),
             lease)
      .Next();
}

bool HasReuseKeyBetween(Database& database, const std::string& low, const std::string& high) {
  Rows row = database.Query(
      "SELECT 1 FROM verdicts INDEXED BY reusable_verdicts "
      "WHERE reuse_key > from_hex(?) AND reuse_key < from_hex(?) LIMIT 1",
      low, high);
  return row.Next();
}

std::optional<v1::Verdict> VerdictWithReuseKey(Database& database, const std::string& key) {
  // A batch that is being pruned has no total.
  Rows row = database.Query(
      "SELECT name, verdicts.id FROM verdicts INDEXED BY reusable_verdicts "
      "JOIN batches ON batches.id = batch WHERE reuse_key = from_hex(?) AND total IS NOT NULL "
      "ORDER BY verdicts.id DESC LIMIT 1",
      key);
  if (!row.Next()) return std::nullopt;
  auto verdict = MessageFrom<v1::Verdict>(PackReader(database).VerdictAt(row[1].getInt64()));
  verdict.set_reused_from(row[0].getString());
  return verdict;
}

}  // namespace assay::store
