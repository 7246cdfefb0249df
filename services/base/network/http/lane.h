// A queue of requests with threads of its own, so that a crowd in one lane delays no other.
#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "base/network/http/pace.h"

namespace assay {

// Thread-safe. Over time it takes a twentieth of the machine's processors at most.
class Lane {
 public:
  using Clock = std::chrono::steady_clock;
  struct Job {
    // Is told whether its turn came too late. It must then return at once.
    std::function<void(bool late)> run;
    Clock::time_point latest_start;
  };

  explicit Lane(int threads);

  void Add(Job job);
  size_t waiting();

 private:
  void Work(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any added_;
  std::deque<Job> jobs_;
  int running_ = 0;
  Pace pace_;
  Clock::time_point resting_until_;
  std::vector<std::jthread> threads_;
};

}  // namespace assay
