// Gathers reports while the last write goes on, and gives them one write together.
#pragma once

#include <condition_variable>
#include <thread>

#include "coordinator/queue/queue.h"

namespace assay::coordinator {

// Thread-safe. It must outlive the reports that it is given.
class Recorder {
 public:
  explicit Recorder(Queue& queue) : queue_(queue) {}

  // Calls `then` on its own thread, once the report is ready for Queue::Conclude.
  void Add(Queue::Reporting& report, std::function<void()> then) {
    const std::lock_guard lock(mutex_);
    reports_.push_back(&report);
    thens_.push_back(std::move(then));
    if (reports_.size() == 1 || reports_.size() == kEnough) arrived_.notify_one();
  }

 private:
  // A write of so many costs little more for each than any larger one.
  static constexpr size_t kEnough = 64;
  // How long a write waits for company, for each report beyond the first that the last one had.
  static constexpr std::chrono::microseconds kPatience{1000};
  static constexpr size_t kMostPatiences = 10;

  void Run(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    for (auto due = std::chrono::steady_clock::now();
         arrived_.wait(lock, stop, [this] { return !reports_.empty(); });) {
      arrived_.wait_until(lock, stop, due, [this] { return reports_.size() >= kEnough; });
      const auto reports = std::exchange(reports_, {});
      const auto thens = std::exchange(thens_, {});
      lock.unlock();
      queue_.Write(reports);
      for (const auto& then : thens) then();
      due = std::chrono::steady_clock::now() +
            kPatience * static_cast<int>(std::min(reports.size() - 1, kMostPatiences));
      lock.lock();
    }
  }

  Queue& queue_;
  std::mutex mutex_;
  std::condition_variable_any arrived_;
  std::vector<Queue::Reporting*> reports_;
  std::vector<std::function<void()>> thens_;
  std::jthread thread_{std::bind_front(&Recorder::Run, this)};
};

}  // namespace assay::coordinator
