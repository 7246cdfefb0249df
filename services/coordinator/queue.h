// Jobs going out on lease, and each coming back as exactly one verdict.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "assay/v1/worker_service.pb.h"
#include "coordinator/database.h"

namespace assay::coordinator {

// Called once the change is on disk. It must not call the queue.
class QueueListener {
 public:
  virtual ~QueueListener() = default;

  virtual void OnVerdict(const v1::Verdict& verdict) = 0;
  virtual void OnRequeued() = 0;
  virtual void OnLeaseLapsed() = 0;
};

// Thread-safe. Expiry times are kept in memory, so heartbeats cost no write, and a restart gives
// every lease a full term.
class Queue {
 public:
  struct Options {
    double lease_seconds = 60;
    // Only our own faults use up attempts: a candidate's failure is a verdict.
    int max_attempts = 3;
    // If false, jobs that were already in the database are left as they are.
    bool resume_earlier_jobs = true;
  };
  struct Depth {
    int64_t queued = 0;
    int64_t leased = 0;
  };

  Queue(Database& database, Clock clock, QueueListener& listener, Options options);

  // The oldest job that is waiting.
  std::optional<v1::Job> Lease(const std::string& worker);

  // False if the lease is no longer held.
  bool Renew(const std::string& lease);

  // False if the lease is not the job's current one, and the report was dropped.
  bool Report(const std::string& lease, const v1::Verdict& evidence);

  // Takes back the jobs whose leases have run out.
  void ExpireLeases();

  Depth Measure();

  [[nodiscard]] const Options& options() const { return options_; }

 private:
  // Ends a held lease: queues the job again, or stores its verdict.
  void Settle(const std::string& lease, v1::Verdict verdict);
  void Store(int64_t job, int64_t batch, const v1::Verdict& verdict);

  Database& database_;
  const Clock clock_;
  QueueListener& listener_;
  const Options options_;
  int64_t last_ignored_job_ = 0;

  // Taken before the database's.
  std::mutex mutex_;
  std::map<std::string, double> expiry_by_lease_;
};

}  // namespace assay::coordinator
