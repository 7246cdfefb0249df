// Lets one job have a device to itself for a moment, by pausing every other sandbox on it.
#pragma once

#include <vector>

#include "gpu_worker/daemon/sharing/start_line.h"
#include "gpu_worker/sandbox/sandbox.h"

namespace assay::worker {

// Thread-safe. It must outlive its pauses.
class Pauses {
 public:
  using Brakes = std::vector<std::shared_ptr<sandbox::Brake>>;
  // The others go on when it is dropped.
  using Pause = std::shared_ptr<void>;

  struct Tally {
    // Changes whenever a pause begins or ends.
    int64_t changes = 0;
    wire::Clock::duration length{};
  };

  // For every sandbox that is started on the device.
  void Add(const std::shared_ptr<sandbox::Brake>& brake);

  // Pauses come one at a time, in order. Throws Stopped on request.
  Pause AllBut(const Brakes& own, const std::stop_token& stop);

  // Measurements line up here first, so that no other pause waits behind many of them.
  StartLine::Ticket TurnToMeasure(const std::stop_token& stop) { return measuring_.Enter(stop); }

  // With the pause that is under way.
  [[nodiscard]] Tally tally() const;

 private:
  void Resume();

  StartLine measuring_{1};
  StartLine line_{1};

  mutable std::mutex mutex_;
  std::vector<std::weak_ptr<sandbox::Brake>> brakes_;
  std::optional<wire::Deadline> began_;
  Tally past_;
};

}  // namespace assay::worker
