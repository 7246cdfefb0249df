// Gathers reports while the last write goes on, and gives them one write together.
#pragma once

#include <spdlog/spdlog.h>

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

  // For a job that a report took, and whose worker never heard of it. It does not wait.
  void GiveBack(std::string lease) {
    const std::lock_guard lock(mutex_);
    given_back_.push_back(std::move(lease));
    arrived_.notify_one();
  }

 private:
  // A write of so many costs little more for each than any larger one.
  static constexpr size_t kEnough = 64;
  // How long a write waits for company, for each report beyond the first that the last one had.
  static constexpr std::chrono::microseconds kPatience{1000};
  static constexpr int kMostPatiences = 10;

  void Run(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    for (auto due = std::chrono::steady_clock::now();
         arrived_.wait(lock, stop, [this] { return !reports_.empty() || !given_back_.empty(); });) {
      arrived_.wait_until(lock, stop, due, [this] { return reports_.size() >= kEnough; });
      const auto reports = std::exchange(reports_, {});
      const auto thens = std::exchange(thens_, {});
      const auto leases = std::exchange(given_back_, {});
      lock.unlock();
      if (!leases.empty()) Release(leases);
      if (!reports.empty()) queue_.Write(reports);
      for (const auto& then : thens) then();
      due = std::chrono::steady_clock::now() +
            kPatience * std::clamp(static_cast<int>(reports.size()) - 1, 0, kMostPatiences);
      lock.lock();
    }
  }

  void Release(const std::vector<std::string>& leases) try {
    queue_.Release(leases);
  } catch (const std::exception& error) {
    spdlog::warn("{} leases are left to lapse: {}", leases.size(), error.what());
  }

  Queue& queue_;
  std::mutex mutex_;
  std::condition_variable_any arrived_;
  std::vector<Queue::Reporting*> reports_;
  std::vector<std::function<void()>> thens_;
  std::vector<std::string> given_back_;
  std::jthread thread_{std::bind_front(&Recorder::Run, this)};
};

}  // namespace assay::coordinator
