// Jobs going out on lease, and each coming back as exactly one verdict.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "coordinator/queue/leases.h"
#include "coordinator/schedule/allowance.h"
#include "coordinator/schedule/fleet.h"
#include "coordinator/schedule/schedule.h"
#include "store/recording.h"

namespace assay::coordinator {

// Called once the change is on disk. It must not call the queue.
class QueueListener {
 public:
  virtual ~QueueListener() = default;

  virtual void OnVerdict(const std::string& /*batch_id*/, const v1::Verdict& /*verdict*/) {}
  virtual void OnQueued() {}
  // A job was queued again after an attempt that counts.
  virtual void OnRetry() {}
  virtual void OnLeaseLapsed() {}
};

// Thread-safe. Expiry times are kept in memory, so heartbeats cost no write, and a restart gives
// every lease a full term. A method that throws has changed nothing.
class Queue {
 public:
  struct Options {
    double lease_seconds = 60;
    // Only our own faults use up attempts: a candidate's failure is a verdict.
    int max_attempts = 3;
    int64_t max_queued = 2'000'000;
    // If false, jobs that were already in the database are left as they are.
    bool resume_earlier_jobs = true;
  };
  struct Depth {
    int64_t queued = 0;
    int64_t leased = 0;
    // Those of the queued whose batch has a warning. See WarningFor.
    int64_t stranded = 0;
    // The unfinished.
    int64_t batches = 0;
    // Since the oldest queued job was submitted, or 0.
    double oldest_seconds = 0;
  };

  // Whose jobs they are.
  struct Claimant {
    std::string user;
    Allowance allowance;
  };

  // Of the files behind a worker's `Environment.packages`.
  struct PackageReading {
    double at = 0;
    bool too_old = false;
  };
  // A worker's request for a job, and its answer.
  struct Ask {
    const v1::LeaseRequest& request;
    PackageReading packages;
    std::optional<v1::Job> job;
  };

  // What a write did to a job, to be told once it is on disk.
  struct Settlement {
    std::string batch_id;
    bool retry = false;
  };
  using Settlements = std::vector<std::pair<Settlement, v1::Verdict>>;
  // What a write did on the way to a lease.
  struct Reuses {
    Settlements settlements;
    bool cut_short = false;
  };
  // A report on its way through Prepare, Write and Conclude.
  struct Reporting {
    const std::string& lease;
    // It is made into the verdict, which saves a copy.
    v1::Verdict& evidence;
    // Where it ran. It has no name if that is unknown.
    const v1::Device& device;
    // Unless the report is dropped, the same write answers this as Lease would.
    Ask* next = nullptr;

    // The rest is the queue's.
    std::optional<store::Record> record;
    std::optional<Settlement> settlement;
    bool accepted = false;
    Reuses reuses;
    std::exception_ptr failure;
  };

  Queue(store::Database& database, const Fleet& fleet, WallClock clock, QueueListener& listener,
        Options options);

  // Throws NoRoom if another batch of so many jobs would overfill the queue, or its user's share.
  void RequireRoom(const Claimant& claimant, int64_t jobs);
  // Runs `complete` in a write. If that gives the batch its total and returns true, its jobs can be
  // leased. Throws NoRoom if other batches have taken the room meanwhile.
  void Admit(const Claimant& claimant, int64_t batch, int64_t jobs,
             const std::function<bool()>& complete);

  // The job that is due next among those that the device can run. On the way it answers
  // those that have a stored verdict from such a device and environment. After a write's worth of
  // them it returns nothing and calls OnQueued, and should be asked again. `follows` is as in
  // assay.v1.LeaseRequest. It also returns nothing if it finds `packages` too old.
  std::optional<v1::Job> Lease(const std::string& worker, const v1::Device& device,
                               const v1::Environment& environment = {},
                               const std::string& follows = "", PackageReading* packages = nullptr);

  // False if the lease is no longer held.
  bool Renew(const std::string& lease);
  // For when heartbeats could not be heard.
  void RenewAll();

  // Writes take turns, so this does all that needs no database.
  void Prepare(Reporting& report);
  // They succeed or fail together. Conclude throws the failure.
  void Write(const std::vector<Reporting*>& reports);
  // False if the lease is not the job's current one, and the report was dropped.
  bool Conclude(const Reporting& report);
  // All three.
  bool Report(const std::string& lease, v1::Verdict evidence, const v1::Device& device = {},
              Ask* next = nullptr);

  // Queues the jobs again, as if they had not been leased. It passes over leases that are not held.
  void Release(const std::vector<std::string>& leases);

  // Takes back the jobs whose leases have run out.
  void ExpireLeases();

  // Returns how many jobs it cancelled. If it throws or is cut off, the batch is either untouched
  // or left for FinishCancelling.
  int64_t Cancel(int64_t batch);
  void FinishCancelling();

  Depth Measure();
  v1::GetStatusResponse Status();
  // Why a batch with these settings may wait for long, or nothing.
  [[nodiscard]] std::string WarningFor(const v1::Settings& settings) const;

  [[nodiscard]] double now() const { return clock_(); }
  [[nodiscard]] const Options& options() const { return options_; }

 private:
  template <typename Work>
  auto Look(const Work& work);
  void Change(const std::function<void()>& work);
  void ReloadIfStale();
  void ThrowIfFull(const Claimant& claimant, int64_t jobs) const;
  void Load(int64_t batch, const Leases::ByLease& earlier);

  [[nodiscard]] bool IsSuspect(const Needs& needs) const;
  bool HoldsSuspect(const std::string& worker);
  std::optional<v1::Job> Take(const std::string& worker, const v1::Device& device,
                              const v1::Environment& environment, const std::string& follows,
                              PackageReading* packages, Reuses& reuses);
  v1::Job HandOut(store::OpenJob job, store::JobFacts facts, const std::string& worker);
  std::optional<v1::Verdict> Reuse(const store::OpenJob& job, const store::JobFacts& facts,
                                   const v1::Device& device, const v1::Environment& environment);
  Settlement Settle(store::Record record, const v1::Device& device,
                    std::vector<store::Record>& to_store);
  void Announce(const Settlement& settlement, const v1::Verdict& verdict);
  void Announce(const Reuses& reuses);

  store::Database& database_;
  const Fleet& fleet_;
  const WallClock clock_;
  QueueListener& listener_;
  const Options options_;
  int64_t first_batch_ = 0;

  // These mirror the database and are under its lock. They are read anew after a write that failed.
  Schedule schedule_;
  Leases leases_;
  bool stale_ = true;
  uint64_t failed_commits_ = 0;
};

}  // namespace assay::coordinator
