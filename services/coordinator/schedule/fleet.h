// The workers that have been heard from. None of it is stored.
#pragma once

#include <map>
#include <mutex>

#include "assay/v1/worker_service.pb.h"
#include "base/bounds.h"
#include "coordinator/schedule/needs.h"
#include "store/database.h"

namespace assay::coordinator {

inline constexpr int kTermsRemembered = 10;
inline constexpr size_t kMaxWorkers = 10'000;
inline constexpr int kMaxDevices = 64;
inline constexpr size_t kMaxDescriptionBytes = size_t{32} << 10;
inline constexpr size_t kMaxTroubleBytes = 2048;
inline constexpr int64_t kMaxCardBytes = int64_t{1} << 50;

// Throws InputError.
inline void RequirePlausible(const v1::Device& device) {
  RequireAtMost("device", device.name(), kMaxNameBytes);
  RequireAtMost("trouble", device.trouble(), kMaxTroubleBytes);
  if (device.memory_bytes() < 0 || device.memory_bytes() > kMaxCardBytes)
    throw InputError("no card has such a memory");
  if (device.ByteSizeLong() > kMaxDescriptionBytes)
    throw InputError("a device's description is too long");
}

// Thread-safe.
class Fleet {
 public:
  Fleet(WallClock clock, double lease_seconds)
      : clock_(std::move(clock)), lease_seconds_(lease_seconds) {}

  // Both throw InputError if the description is out of bounds.
  void NoteLease(const std::string& worker, const v1::Device& device) {
    RequirePlausible(device);
    const std::lock_guard lock(mutex_);
    v1::WorkerStatus& status = HeardFrom(worker).status;
    if (status.devices().empty()) *status.add_devices() = device;
  }

  void NoteHeartbeat(const v1::HeartbeatRequest& heartbeat) {
    if (heartbeat.devices_size() > kMaxDevices)
      throw InputError("a worker may have at most " + std::to_string(kMaxDevices) + " devices");
    for (const v1::Device& device : heartbeat.devices()) RequirePlausible(device);
    const std::lock_guard lock(mutex_);
    v1::WorkerStatus& status = HeardFrom(heartbeat.worker()).status;
    *status.mutable_devices() = heartbeat.devices();
    status.set_state(heartbeat.draining() ? v1::WorkerStatus::STATE_DRAINING
                                          : v1::WorkerStatus::STATE_ACTIVE);
  }

  // Whether some device in service meets both. Since it may be restarting, a silent worker counts
  // until it is forgotten, and one that has left in order counts for a lease's term.
  [[nodiscard]] bool Has(const v1::Requirements& requirements, const Needs& needs) const {
    const std::lock_guard lock(mutex_);
    for (const auto& [name, entry] : workers_) {
      if (HasLeft(entry)) continue;
      for (const v1::Device& device : entry.status.devices()) {
        if (device.trouble().empty() && Meets(device, requirements) && Meets(device, needs))
          return true;
      }
    }
    return false;
  }

  // Without their counts of jobs.
  [[nodiscard]] std::vector<v1::WorkerStatus> List() const {
    const std::lock_guard lock(mutex_);
    std::vector<v1::WorkerStatus> listed;
    for (const auto& [name, entry] : workers_) {
      if (HasLeft(entry)) continue;
      listed.push_back(entry.status);
      if (clock_() - entry.heard_at > lease_seconds_)
        listed.back().set_state(v1::WorkerStatus::STATE_SILENT);
    }
    return listed;
  }

  void ForgetSilentWorkers() {
    const std::lock_guard lock(mutex_);
    const double long_ago = clock_() - kTermsRemembered * lease_seconds_;
    std::erase_if(workers_, [&](const auto& worker) { return worker.second.heard_at < long_ago; });
  }

 private:
  struct Entry {
    double heard_at = 0;
    v1::WorkerStatus status;
  };

  Entry& HeardFrom(const std::string& worker) {
    if (worker.empty()) throw InputError("the worker has no name");
    RequireAtMost("worker", worker, kMaxNameBytes);
    if (workers_.size() >= kMaxWorkers && !workers_.contains(worker))
      throw store::NoRoom("the coordinator knows " + std::to_string(kMaxWorkers) +
                          " workers already");
    Entry& entry = workers_[worker];
    if (entry.status.name().empty()) {
      entry.status.set_name(worker);
      entry.status.set_state(v1::WorkerStatus::STATE_ACTIVE);
    }
    entry.heard_at = clock_();
    return entry;
  }

  // In order, so that its silence is no fault.
  bool HasLeft(const Entry& entry) const {
    return entry.status.state() == v1::WorkerStatus::STATE_DRAINING &&
           clock_() - entry.heard_at > lease_seconds_;
  }

  const WallClock clock_;
  const double lease_seconds_;
  mutable std::mutex mutex_;
  std::map<std::string, Entry> workers_;
};

}  // namespace assay::coordinator
