// One device in a worker's use: its jobs, and its health.
#pragma once

#include "gpu_worker/daemon/device_health.h"
#include "gpu_worker/daemon/job/attempt.h"
#include "gpu_worker/daemon/runner/self_check.h"

namespace assay::worker {

// Thread-safe. Methods that wait throw Stopped on request, also on `abort`.
class Station {
 public:
  // It keeps so many pairs of sandboxes ready while it is idle.
  Station(Runner& runner, const Device& device, size_t spares, std::stop_token abort,
          std::unique_ptr<SelfCheck> self_check = {});

  // Whether a job could start now. Waits while one has the device alone.
  bool IsReady();
  // As IsReady, but it neither waits nor tests the device.
  [[nodiscard]] bool IsReadyAtOnce() const {
    return runner_.IsAlive() && share_.HasRoomFor(0) && health_.trouble().empty();
  }

  // As Attempt, but what a failing device found comes back as an error.
  v1::Verdict Audit(const v1::Job& job, KeptJudge& kept, const std::stop_token& stop);
  // For a job that no slot has.
  v1::Verdict Audit(const v1::Job& job, const std::stop_token& stop) {
    KeptJudge none;
    return Audit(job, none, stop);
  }
  // Runs the rounds of the self-check, if it has any, until stopped.
  void CheckItself(const std::stop_token& stop);

  KeptJudge& KeptBy(int slot) { return supply_.KeptBy(slot); }
  // For when the queue has nothing for them.
  void DismissKeptJudges() { supply_.DismissKeptJudges(); }

  [[nodiscard]] v1::Device Describe() const;

 private:
  std::string SelfTest();

  Runner& runner_;
  const Device& device_;
  const std::stop_token abort_;
  DeviceShare& share_;
  SandboxSupply supply_;
  DeviceHealth health_;
  const std::unique_ptr<SelfCheck> self_check_;
};

}  // namespace assay::worker
