#include "gpu_worker/judge/remote/hush.h"

#include <ATen/ops/empty.h>

#include <thread>

#include "assay/verify/local_kernel.h"

namespace assay::runner {
namespace {

// A context that has work keeps the card for a millisecond or more. A change of context takes a
// seventh of that.
constexpr double kIdleAnswerSeconds = 4e-4;
constexpr int kIdleAnswers = 4;
// Lets the card go to another context, if one wants it.
constexpr std::chrono::microseconds kBetweenSoundings{300};
constexpr double kDrainSeconds = 0.25;
constexpr double kAfterRoundSeconds = 0.02;
// Outlasts a kernel of another job's that hangs.
constexpr int kMostTries = 20;

}  // namespace

Hush::Sounding Hush::SoundingOf(at::Device device) {
  return [token = at::empty({1}, at::device(device))] {
    const wire::Deadline started = wire::Clock::now();
    token.fill_(1);
    verify::Synchronize(token.device());
    return wire::SecondsSince(started);
  };
}

Hush::Hush(CandidateLauncher& launcher, Sounding sounding)
    : launcher_(launcher), sounding_(std::move(sounding)) {
  for (int tries = 0; tries < kMostTries; ++tries) {
    launcher_.PauseOthers(/*to_measure=*/true);
    if (AwaitIdleCard(kDrainSeconds)) return;
    launcher_.ResumeOthers(/*in_vain=*/true);
  }
  throw std::runtime_error("other jobs' kernels kept the card busy");
}

Hush::~Hush() {
  try {
    if (!ended_) launcher_.ResumeOthers(/*in_vain=*/false);
  } catch (const std::exception&) {
    // The daemon resumes them when the judge is gone.
  }
}

void Hush::End() {
  const bool idle = AwaitIdleCard(kAfterRoundSeconds);
  ended_ = true;
  if (!launcher_.ResumeOthers(/*in_vain=*/false) || !idle)
    throw std::runtime_error("other jobs may have used the card during a timed round");
}

bool Hush::AwaitIdleCard(double seconds) const {
  if (launcher_.AskStanding().alone) return true;
  const wire::Deadline deadline = wire::After(seconds);
  for (int quick = 0; quick < kIdleAnswers;) {
    std::this_thread::sleep_for(kBetweenSoundings);
    quick = sounding_() < kIdleAnswerSeconds ? quick + 1 : 0;
    if (quick == 0 && wire::Clock::now() > deadline) return false;
  }
  return true;
}

}  // namespace assay::runner
