// What a worker answers to probes: whether it is stuck, and whether it would take a job.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <string_view>

#include "assay/v1/worker_service.pb.h"

namespace assay::worker {

// Thread-safe.
class Vitals {
 public:
  using Clock = std::chrono::steady_clock;

  // Many times the longest wait for a coordinator that does not answer.
  static constexpr std::chrono::seconds kLongestGap{120};

  void Beat(Clock::time_point now) { due_ = now + kLongestGap; }

  void SetState(const v1::HeartbeatRequest& state) {
    const auto sound = [](const v1::Device& device) { return device.trouble().empty(); };
    has_device_ = std::ranges::any_of(state.devices(), sound);
    draining_ = state.draining();
    started_ = true;
  }
  void SetConnected(bool connected) { connected_ = connected; }

  // False before the first beat, since the start has time limits of its own.
  [[nodiscard]] bool IsStuck(Clock::time_point now) const { return now > due_.load(); }

  // Empty if it is ready.
  [[nodiscard]] std::string_view WhyNotReady() const {
    if (!started_) return "the worker is starting";
    if (draining_) return "the worker is draining";
    if (!has_device_) return "no device passes its self-test";
    if (!connected_) return "the coordinator does not answer";
    return {};
  }

 private:
  std::atomic<Clock::time_point> due_ = Clock::time_point::max();
  std::atomic<bool> started_ = false;
  std::atomic<bool> draining_ = false;
  std::atomic<bool> has_device_ = false;
  std::atomic<bool> connected_ = false;
};

}  // namespace assay::worker
