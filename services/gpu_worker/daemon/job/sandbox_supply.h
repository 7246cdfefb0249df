// Gets the two sandboxes of each job on one device ready, ahead of it if there is time.
#pragma once

#include <deque>
#include <mutex>

#include "gpu_worker/daemon/job/kept_judge.h"
#include "gpu_worker/daemon/runner/runner.h"
#include "gpu_worker/daemon/sharing/device_share.h"
#include "gpu_worker/daemon/sharing/start_line.h"

namespace assay::worker {

// Neither process has seen a job, unless a judge that has is given.
struct SandboxPair {
  SandboxPair(Runner& runner, const Device& device, wire::CandidateMode candidate_mode, bool spare,
              std::unique_ptr<JudgeSandbox> kept = {});

  const wire::CandidateMode mode;
  const sandbox::Scratch candidate_scratch;
  std::unique_ptr<JudgeSandbox> judge;
  std::unique_ptr<sandbox::Sandbox> candidate;
};

// Thread-safe.
class SandboxSupply {
 public:
  struct Issued {
    std::unique_ptr<SandboxPair> pair;
    // While it lives, the pair counts as starting.
    StartLine::Ticket ticket;
    bool was_spare = false;
  };

  SandboxSupply(Runner& runner, const Device& device, const DeviceShare& share, size_t spares)
      : runner_(runner),
        device_(device),
        share_(share),
        wanted_spares_(spares),
        kept_(device.slots) {}

  // A spare pair, or else a new one once few others are starting. Given a judge, it adds only a
  // candidate's sandbox. Throws Stopped on request.
  Issued Take(wire::CandidateMode mode, std::unique_ptr<JudgeSandbox> kept,
              const std::stop_token& stop);

  KeptJudge& KeptBy(int slot) { return kept_.at(slot); }
  void DismissKeptJudges();

  // Starts spares, unless the device is busy enough without them.
  void Refill();
  // Ends every sandbox that waits for a job, for a job that has the device alone.
  void DropSpares();

 private:
  // The driver makes one context at a time. With more waiting, all would be ready late.
  static constexpr int kMostStarting = 4;

  std::unique_ptr<SandboxPair> TakeSpare(wire::CandidateMode mode);

  Runner& runner_;
  const Device& device_;
  const DeviceShare& share_;
  const size_t wanted_spares_;
  std::vector<KeptJudge> kept_;
  StartLine line_{kMostStarting};

  std::mutex mutex_;
  std::deque<std::unique_ptr<SandboxPair>> spares_;
};

}  // namespace assay::worker
