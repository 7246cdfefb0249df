// The queue's changes to the database. Call them only inside Database::Read or Write.
#pragma once

#include "assay/v1/worker_service.pb.h"
#include "coordinator/schedule/schedule.h"
#include "store/database.h"

namespace assay::coordinator {

// A job that has no verdict yet.
struct OpenJob {
  int64_t id = 0;
  int64_t batch = 0;
  std::string kernel_id;
  Needs needs;
  int attempts = 0;
  // Both are empty unless it is leased.
  std::string lease;
  std::string worker;
};

// What is stored about a job, short of its texts. It is read when needed, and never kept.
struct JobFacts {
  // Its pair, without the id and the sources.
  v1::Pair details;
  std::string reference_sha256;
  std::string candidate_sha256;
  int64_t candidate_row = 0;
  // Whether the coordinator drew the batch's seed, so that its submitter could not know it.
  bool seed_drawn = false;
  double submitted_at = 0;
  // Absent if no worker has taken it.
  std::optional<double> leased_at;
};

// Those that are not cancelled, from this row on.
std::vector<int64_t> UnfinishedBatches(Database& database, int64_t first);
// Without the count of its running jobs. Nothing if it is finished, cancelled or gone.
std::optional<Schedule::Batch> ReadUnfinishedBatch(Database& database, int64_t batch);

std::vector<OpenJob> LeasedJobs(Database& database, int64_t batch);
std::vector<OpenJob> QueuedJobs(Database& database, int64_t batch, int most);

// The queued job of the chosen kind with the most effort. Among equals the tasks take turns, so
// that each slot starts on its own task and its judge has more to do. If the job that had the lease
// `follows` is of this batch, jobs with its task go first.
OpenJob NextJob(Database& database, const Schedule::Choice& choice, const std::string& follows);

// Whether its batch has a queued job with the same task.
bool HasMoreOfTask(Database& database, const OpenJob& job);

JobFacts FactsOf(Database& database, const OpenJob& job);

// Gives the job a lease and counts the attempt. Returns its pair.
v1::Pair LeaseJob(Database& database, OpenJob& job, const std::string& worker, double now);

// Stores its needs and attempts too.
void QueueAgain(Database& database, const OpenJob& job);

// The job keeps its lease, if it has one, so that a repeated report is recognised.
void StoreVerdict(Database& database, const OpenJob& job, const v1::Verdict& verdict, double now,
                  const std::optional<std::string>& reuse_key = std::nullopt);

}  // namespace assay::coordinator
