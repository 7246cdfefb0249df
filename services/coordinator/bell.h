// Wakes the calls that wait for something to change.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>

namespace assay::coordinator {

class Bell {
 public:
  // Each waiter holds one of gRPC's threads, so too many could crowd out heartbeats.
  static constexpr int kMaxWaiters = 1000;

  enum class Wait { kRang, kTimedOut, kTooManyWaiters, kClosed };

  // Read before looking for the change, so that a ring in between is not missed.
  uint64_t rings() {
    const std::lock_guard lock(mutex_);
    return rings_;
  }

  void Ring() {
    const std::lock_guard lock(mutex_);
    ++rings_;
    changed_.notify_all();
  }

  // Ends every wait, now and later.
  void Close() {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    changed_.notify_all();
  }

  Wait WaitForMoreThan(uint64_t seen, std::chrono::milliseconds limit) {
    std::unique_lock lock(mutex_);
    if (waiters_ == kMaxWaiters) return Wait::kTooManyWaiters;
    ++waiters_;
    const bool rang = changed_.wait_for(lock, limit, [&] { return closed_ || rings_ > seen; });
    --waiters_;
    if (closed_) return Wait::kClosed;
    return rang ? Wait::kRang : Wait::kTimedOut;
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  uint64_t rings_ = 0;
  int waiters_ = 0;
  bool closed_ = false;
};

}  // namespace assay::coordinator
