// Gives timed rounds the card to itself, without ending the jobs that share it.
#pragma once

#include "gpu_worker/judge/remote/remote_kernel.h"

namespace assay::runner {

// Pausing a process does not stop the kernels that it has launched, so the card is tried as well.
class Hush {
 public:
  // The seconds that the card takes to do next to nothing.
  using Sounding = std::function<double()>;
  static Sounding SoundingOf(at::Device device);

  // Waits for its turn, and until the card is idle. Throws if that takes too long.
  Hush(CandidateLauncher& launcher, Sounding sounding);
  Hush(const Hush&) = delete;
  Hush& operator=(const Hush&) = delete;
  ~Hush();

  // Lets the others go on. Throws if they may have used the card meanwhile.
  void End();

 private:
  [[nodiscard]] bool AwaitIdleCard(double seconds) const;

  CandidateLauncher& launcher_;
  const Sounding sounding_;
  bool ended_ = false;
};

}  // namespace assay::runner
