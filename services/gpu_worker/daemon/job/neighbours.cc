#include "gpu_worker/daemon/job/neighbours.h"

#include "base/pause.h"

namespace assay::worker {
namespace {

// Enough for an autotuner with dozens of configurations.
constexpr double kLongestPauseSeconds = 8;
// While a long kernel keeps the card busy, the others run for this many times each vain pause.
constexpr double kRestAfterVainPause = 3;
// A smaller part of the device is not worth a restart.
constexpr int64_t kTrifleDivisor = 32;

}  // namespace

wire::Standing Neighbours::Standing() const {
  const Pauses::Tally tally = share_.pauses().tally();
  return {.alone = turn_.HasBeenAlone(),
          .share = turn_.share(),
          .pauses = tally.changes,
          .paused_seconds = std::chrono::duration<double>(tally.length).count(),
          .long_calls = share_.long_calls() - own_long_calls_};
}

void Neighbours::SetInLongCall(bool is_in_one) {
  const int now = is_in_one ? 1 : 0;
  share_.long_calls() += now - std::exchange(own_long_calls_, now);
}

bool Neighbours::Reserve(int64_t bytes, bool under_way) {
  return turn_.Grow(bytes, share_.bytes() / (under_way ? 2 : kTrifleDivisor));
}

void Neighbours::Pause(const Pauses::Brakes& own, bool to_measure) {
  Resume();
  if (to_measure) measuring_ = share_.pauses().TurnToMeasure(stop_);
  pause_ = share_.pauses().AllBut(own, stop_);
  paused_at_ = wire::Clock::now();
}

bool Neighbours::Resume(bool in_vain) {
  const StartLine::Ticket measuring = std::move(measuring_);
  if (!pause_) return turn_.HasBeenAlone();
  const wire::Clock::duration length = wire::Clock::now() - paused_at_;
  counted_ += length;
  pause_.reset();
  if (in_vain)
    assay::Pause(stop_, kRestAfterVainPause * std::chrono::duration<double>(length).count());
  return true;
}

void Neighbours::ResumeIfOverdue() {
  if (pause_ && wire::SecondsSince(paused_at_) > kLongestPauseSeconds) Resume();
}

wire::Clock::duration Neighbours::TakeTimeLost() {
  if (pause_) return {};
  const wire::Clock::duration total = share_.pauses().tally().length;
  return total - std::exchange(counted_, total);
}

}  // namespace assay::worker
