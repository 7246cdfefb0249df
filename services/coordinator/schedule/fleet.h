// The workers that have been heard from. None of it is stored.
#pragma once

#include <map>
#include <mutex>

#include "assay/v1/worker_service.pb.h"
#include "coordinator/schedule/needs.h"
#include "store/database.h"

namespace assay::coordinator {

// Thread-safe.
class Fleet {
 public:
  Fleet(WallClock clock, double lease_seconds)
      : clock_(std::move(clock)), lease_seconds_(lease_seconds) {}

  // Both throw InputError if the description is out of bounds.
  void NoteLease(const std::string& worker, const v1::Device& device);
  void NoteHeartbeat(const v1::HeartbeatRequest& heartbeat);

  // Whether some device in service meets both. Since it may be restarting, a silent worker counts
  // until it is forgotten, and one that has left in order counts for a lease's term.
  [[nodiscard]] bool Has(const v1::Requirements& requirements, const Needs& needs) const;

  // Without their counts of jobs.
  [[nodiscard]] std::vector<v1::WorkerStatus> List() const;

  void ForgetSilentWorkers();

 private:
  struct Entry {
    double heard_at = 0;
    v1::WorkerStatus status;
  };

  Entry& HeardFrom(const std::string& worker);
  // In order, so that its silence is no fault.
  bool HasLeft(const Entry& entry) const;

  const WallClock clock_;
  const double lease_seconds_;
  mutable std::mutex mutex_;
  std::map<std::string, Entry> workers_;
};

// Throws InputError.
void RequirePlausible(const v1::Device& device);

}  // namespace assay::coordinator
