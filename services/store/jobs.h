// The queue's changes to the database. Call them only inside Database::Read or Write.
#pragma once

#include <map>
#include <tuple>

#include "assay/v1/audit_service.pb.h"
#include "store/database.h"

namespace assay::store {

// What a job seems to need. Unlike a batch's requirements, it holds the job back only while some
// worker has it: any device can at least say that it cannot judge the job.
struct Needs {
  // A bit for each language that not every worker has, as coordinator/schedule/needs.cc lists them.
  int compilers = 0;
  // A card with this much memory. 1 is any card.
  int64_t memory_bytes = 0;
  // How many of its leases have lapsed.
  int lapses = 0;

  bool operator<(const Needs& other) const {
    return std::tie(compilers, memory_bytes, lapses) <
           std::tie(other.compilers, other.memory_bytes, other.lapses);
  }
};

// A batch that has jobs without a verdict.
struct OpenBatch {
  std::string name;
  std::string user;
  v1::Settings settings;
  int64_t total = 0;
  // In seconds since 1970.
  double submitted_at = 0;
  // No count is 0.
  std::map<Needs, int64_t> queued;
};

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

// What is stored about a job, short of its texts.
struct JobFacts {
  // Its pair, without the id and the sources.
  v1::Pair details;
  std::string reference_sha256;
  std::string candidate_sha256;
  int64_t candidate_row = 0;
  // In its batch.
  int64_t position = 0;
  // Whether the coordinator drew the batch's seed, so that its submitter could not know it.
  bool seed_drawn = false;
  double submitted_at = 0;
  // Absent if no worker has taken it.
  std::optional<double> leased_at;
};

// Those that are not cancelled, from this row on.
std::vector<int64_t> UnfinishedBatches(Database& database, int64_t first);
int64_t NextBatchRow(Database& database);
// Nothing if it is finished, cancelled or gone.
std::optional<OpenBatch> ReadUnfinishedBatch(Database& database, int64_t batch);

// Returns its name and settings, or nothing if it is finished or gone.
std::optional<OpenBatch> MarkCancelled(Database& database, int64_t batch, double now);
// Those that are marked so, and still have jobs without a verdict.
std::vector<int64_t> HalfCancelledBatches(Database& database);

std::vector<OpenJob> LeasedJobs(Database& database, int64_t batch);
std::vector<OpenJob> QueuedJobs(Database& database, int64_t batch, int most);

// The next queued job with these needs. The tasks take turns, first by effort, so that each slot
// starts on its own task and its judge has more to do. If the job that had the lease `follows` is
// of this batch, jobs with its task go first.
OpenJob NextJob(Database& database, int64_t batch, const Needs& needs, const std::string& follows);

// Whether its batch has a queued job with the same task.
bool HasMoreOfTask(Database& database, const OpenJob& job);

JobFacts FactsOf(Database& database, const OpenJob& job);

// Gives the job a lease and counts the attempt. Returns its pair.
v1::Pair LeaseJob(Database& database, OpenJob& job, const std::string& worker, double now);

// Stores its needs and attempts too.
void QueueAgain(Database& database, const OpenJob& job);

// Whether a verdict was stored under this lease.
bool WasReported(Database& database, const std::string& lease);

// Whether some verdict's reuse key lies between these. Keys are in hexadecimal.
bool HasReuseKeyBetween(Database& database, const std::string& low, const std::string& high);
// The newest, with `reused_from` set.
std::optional<v1::Verdict> VerdictWithReuseKey(Database& database, const std::string& key);

}  // namespace assay::store
