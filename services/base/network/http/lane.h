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

// Thread-safe. Over time it takes a twentieth of the machine's processors.
class Lane {
 public:
  using Clock = std::chrono::steady_clock;
  struct Job {
    // Is told whether its turn came too late. It must then return at once.
    std::function<void(bool late)> run;
    Clock::time_point latest_start;
  };

  // In rounds, it rests only once for all the jobs that wait together. So none waits longer than
  // one rest, however many there are, and the share of the processors may be exceeded.
  explicit Lane(int threads, bool in_rounds = false);

  void Add(Job job);
  size_t waiting();

 private:
  void Work(const std::stop_token& stop);

  const bool in_rounds_;
  std::mutex mutex_;
  std::condition_variable_any added_;
  std::deque<Job> jobs_;
  int running_ = 0;
  size_t left_of_round_ = 0;
  Pace pace_;
  Clock::time_point resting_until_;
  std::vector<std::jthread> threads_;
};

}  // namespace assay
