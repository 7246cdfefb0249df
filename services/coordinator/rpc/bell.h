// Wakes the calls that wait for something to change.
#pragma once

#include <array>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <string_view>

#include "coordinator/access/access.h"
#include "store/database.h"

namespace assay::coordinator {

// A ring wakes those who wait on its topic, and few others.
class Bell {
 public:
  // Each waiter holds one of gRPC's threads, so too many could crowd out heartbeats.
  static constexpr int kMaxWaiters = 1000;

  // Read before looking for the change, so that a ring in between is not missed.
  uint64_t rings(std::string_view topic = "") {
    const std::lock_guard lock(mutex_);
    return LineFor(topic).rings;
  }

  void Ring(std::string_view topic = "") {
    const std::lock_guard lock(mutex_);
    Line& line = LineFor(topic);
    ++line.rings;
    line.changed.notify_all();
  }

  // Ends every wait, now and later.
  void Close() {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    for (Line& line : lines_) line.changed.notify_all();
  }

  // Returns whether it rang. Throws NoRoom if too many wait, and Unavailable once it is closed.
  bool WaitForMoreThan(uint64_t seen, std::chrono::milliseconds limit,
                       std::string_view topic = "") {
    std::unique_lock lock(mutex_);
    if (waiters_ == kMaxWaiters) throw store::NoRoom("too many calls are waiting");
    Line& line = LineFor(topic);
    ++waiters_;
    const bool rang =
        line.changed.wait_for(lock, limit, [&] { return closed_ || line.rings > seen; });
    --waiters_;
    if (closed_) throw Unavailable("the coordinator is stopping");
    return rang;
  }

 private:
  struct Line {
    std::condition_variable changed;
    uint64_t rings = 0;
  };

  Line& LineFor(std::string_view topic) {
    return lines_.at(std::hash<std::string_view>()(topic) % lines_.size());
  }

  std::mutex mutex_;
  std::array<Line, 256> lines_;
  int waiters_ = 0;
  bool closed_ = false;
};

}  // namespace assay::coordinator
