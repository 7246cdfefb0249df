#include "coordinator/queue.h"

#include <spdlog/spdlog.h>

#include "common/policy.h"
#include "common/tokens.h"

namespace assay::coordinator {
namespace {

constexpr size_t kLeaseBytes = 16;

}  // namespace

Queue::Queue(Database& database, Clock clock, QueueListener& listener, Options options)
    : database_(database), clock_(std::move(clock)), listener_(listener), options_(options) {
  database_.Read([&] {
    SQLite::Statement rows = database_.Query(options_.resume_earlier_jobs
                                                 ? "SELECT lease FROM jobs WHERE state = 'leased'"
                                                 : "SELECT max(id) FROM jobs");
    while (rows.executeStep()) {
      if (options_.resume_earlier_jobs) {
        expiry_by_lease_[rows.getColumn(0).getString()] = clock_() + options_.lease_seconds;
      } else {
        last_ignored_job_ = rows.getColumn(0).getInt64();
      }
    }
  });
}

std::optional<v1::Job> Queue::Lease(const std::string& worker) {
  const std::lock_guard lock(mutex_);
  std::optional<v1::Job> job;
  database_.Write([&] {
    SQLite::Statement next = database_.Query(
        "SELECT jobs.id, batches.name, settings, kernel_id, task.code, kernel.code FROM jobs "
        "JOIN batches ON batches.id = batch "
        "JOIN sources task ON task.id = reference JOIN sources kernel ON kernel.id = candidate "
        "WHERE state = 'queued' AND jobs.id > ? ORDER BY jobs.id LIMIT 1",
        last_ignored_job_);
    if (!next.executeStep()) return;
    job.emplace().set_lease(RandomToken(kLeaseBytes));
    job->set_batch_id(next.getColumn(1).getString());
    *job->mutable_settings() = MessageIn<v1::Settings>(next.getColumn(2));
    job->mutable_pair()->set_id(next.getColumn(3).getString());
    job->mutable_pair()->set_reference(next.getColumn(4).getString());
    job->mutable_pair()->set_candidate(next.getColumn(5).getString());
    database_.Execute(
        "UPDATE jobs SET state = 'leased', attempts = attempts + 1, lease = ?, worker = ?, "
        "leased_at = ? WHERE id = ?",
        job->lease(), worker, clock_(), next.getColumn(0).getInt64());
  });
  if (job) expiry_by_lease_[job->lease()] = clock_() + options_.lease_seconds;
  return job;
}

bool Queue::Renew(const std::string& lease) {
  const std::lock_guard lock(mutex_);
  const auto held = expiry_by_lease_.find(lease);
  if (held == expiry_by_lease_.end()) return false;
  held->second = clock_() + options_.lease_seconds;
  return true;
}

bool Queue::Report(const std::string& lease, const v1::Verdict& evidence) {
  const std::lock_guard lock(mutex_);
  if (expiry_by_lease_.contains(lease)) {
    Settle(lease, evidence);
    return true;
  }
  return database_.Read([&] {
    return database_.Query("SELECT 1 FROM jobs WHERE lease = ? AND state = 'done'", lease)
        .executeStep();
  });
}

void Queue::ExpireLeases() {
  const std::lock_guard lock(mutex_);
  const double now = clock_();
  std::vector<std::string> lapsed;
  for (const auto& [lease, expiry] : expiry_by_lease_) {
    if (expiry <= now) lapsed.push_back(lease);
  }
  for (const std::string& lease : lapsed) {
    v1::Verdict verdict;
    verdict.mutable_halt()->set_outcome(v1::OUTCOME_ERROR);
    verdict.mutable_halt()->set_stage(v1::Halt::STAGE_SERVICE);
    verdict.mutable_halt()->set_message("the worker stopped answering");
    Settle(lease, std::move(verdict));
    listener_.OnLeaseLapsed();
  }
}

void Queue::Settle(const std::string& lease, v1::Verdict verdict) {
  bool retry = false;
  database_.Write([&] {
    SQLite::Statement job = database_.Query(
        "SELECT jobs.id, batch, kernel_id, attempts, settings FROM jobs "
        "JOIN batches ON batches.id = batch WHERE lease = ?",
        lease);
    if (!job.executeStep()) throw ServiceError("a leased job is not in the database");
    const int64_t id = job.getColumn(0).getInt64();
    const auto settings = MessageIn<v1::Settings>(job.getColumn(4));
    verdict.set_id(job.getColumn(2).getString());
    verdict.set_attempts(job.getColumn(3).getInt());
    verdict.set_seed(settings.seed());
    ApplyPolicy(settings.policy(), verdict);

    retry = verdict.outcome() == v1::OUTCOME_ERROR && verdict.attempts() < options_.max_attempts;
    if (retry) {
      database_.Execute("UPDATE jobs SET state = 'queued', lease = NULL WHERE id = ?", id);
    } else {
      Store(id, job.getColumn(1).getInt64(), verdict);
    }
  });
  expiry_by_lease_.erase(lease);
  if (verdict.outcome() == v1::OUTCOME_ERROR) {
    spdlog::warn("attempt {} at {:?} ended in {:?}", verdict.attempts(), verdict.id(),
                 verdict.reason());
  }
  retry ? listener_.OnRequeued() : listener_.OnVerdict(verdict);
}

void Queue::Store(int64_t job, int64_t batch, const v1::Verdict& verdict) {
  database_.Execute(
      "INSERT INTO verdicts (job, batch, finished_at, outcome, loose_test, tolerance_free, device, "
      "verdict) "
      "VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
      job, batch, clock_(), ShortName(verdict.outcome()),
      verdict.has_loose_test() ? std::optional<int>(verdict.loose_test()) : std::nullopt,
      static_cast<int>(verdict.tolerance_free()), verdict.device(), verdict);
  const int64_t row = database_.LastRowId();
  for (const v1::Check& check : verdict.checks()) {
    database_.Execute("INSERT OR IGNORE INTO checks VALUES (?, ?, ?)", row, check.id(),
                      ShortName(check.status()));
  }
  database_.Execute("UPDATE jobs SET state = 'done' WHERE id = ?", job);
  database_.Execute("UPDATE batches SET finished = finished + 1 WHERE id = ?", batch);
}

Queue::Depth Queue::Measure() {
  const std::lock_guard lock(mutex_);
  return database_.Read([&] {
    SQLite::Statement count = database_.Query(
        "SELECT count(*) FROM jobs WHERE state = 'queued' AND id > ?", last_ignored_job_);
    count.executeStep();
    return Depth{count.getColumn(0).getInt64(), static_cast<int64_t>(expiry_by_lease_.size())};
  });
}

}  // namespace assay::coordinator
