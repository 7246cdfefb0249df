// Notices, from outside a sandbox, when the host lets it down.
#pragma once

#include <string>

#include "gpu_worker/wire/channel.h"

namespace assay::sandbox {

// For the keeper's process alone, since it takes over several signals. Code that keeps within the
// sandbox's limits cannot bring any of it about on a host that has room for those limits.
class HostWatch {
 public:
  explicit HostWatch(const std::string& scratch);

  // To be called after each short sleep, with the time at which that began.
  void Glance(wire::Deadline slept_from);

  [[nodiscard]] bool RanOutOfMemory() const;

  // Such as "the disk of TMPDIR was full", or nothing.
  [[nodiscard]] std::string Trouble() const;

 private:
  [[nodiscard]] bool DiskIsFull() const;

  const wire::Descriptor scratch_;
  const int64_t earlier_kills_;
  const int64_t earlier_refused_tasks_;
  wire::Deadline glanced_at_ = wire::Clock::now();
  bool disk_was_full_ = false;
  bool paused_ = false;
};

inline constexpr const char* kPaused = "its processes were paused";
// A shorter delay may be only a busy machine.
inline constexpr std::chrono::seconds kShortestPause{1};

}  // namespace assay::sandbox
