// The queue's changes to the database. Call them only inside Database::Read or Write.
#pragma once

#include "assay/v1/worker_service.pb.h"
#include "coordinator/database.h"
#include "coordinator/schedule.h"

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

// Those that are not cancelled, from this row on.
std::vector<int64_t> UnfinishedBatches(Database& database, int64_t first);
// Without the count of its running jobs. Nothing if it is finished, cancelled or gone.
std::optional<Schedule::Batch> ReadUnfinishedBatch(Database& database, int64_t batch);

std::vector<OpenJob> LeasedJobs(Database& database, int64_t batch);
std::vector<OpenJob> QueuedJobs(Database& database, int64_t batch, int most);

// Leases the oldest job of the chosen kind, and fills in its pair.
OpenJob LeaseJob(Database& database, const Schedule::Choice& choice, const std::string& worker,
                 double now, v1::Pair& pair);

// Stores its needs and attempts too.
void QueueAgain(Database& database, const OpenJob& job);

// The job keeps its lease, if it has one, so that a repeated report is recognised.
void StoreVerdict(Database& database, const OpenJob& job, const v1::Verdict& verdict, double now);

}  // namespace assay::coordinator
