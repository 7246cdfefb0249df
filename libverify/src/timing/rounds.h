// How many calls a timed round has, and what they take once the round's own cost is taken off.
#pragma once

#include <chrono>

#include "assay/verify/speed.h"

namespace assay::verify {

// A round has as many calls as fit its time, up to a limit, since each call's outputs are checked.
inline constexpr int kMostCalls = 64;
// Calls of a few microseconds show beside a round's own cost only if there are more of them.
inline constexpr int kMostQuickCalls = 256;
// In the rounds that find out how many to take.
inline constexpr int kMostTrialCalls = 8;

// Ends the measurement without a number.
struct Unmeasured {
  std::string why;
  std::optional<Finding> finding;
  // For calls that are too quick: the most that each can have taken.
  double most_seconds = 0;
};

// Takes rounds with the device to itself. Several go in one spell, since other jobs' work has to
// drain before each.
class Spells {
 public:
  explicit Spells(TimedKernel& kernel) : kernel_(kernel) {}

  // A lap counts only once End has returned.
  Lap Time(const Round& round);
  void End();

 private:
  TimedKernel& kernel_;
  std::optional<std::chrono::steady_clock::time_point> since_;
};

// The wall time of whole rounds, in rising order.
struct Laps {
  int calls = 1;
  std::vector<double> seconds;
};

// Returns the seconds of each round, in turn.
using TakeRounds = std::function<std::vector<double>(Round::Kind, int calls, int rounds)>;

// For a module that has been called once.
Laps TimeRounds(const TakeRounds& take, int most_calls);

// Times the reference, and idle rounds of up to `calls_to_cover`. Throws Unmeasured.
Baseline TimeBaseline(const TakeRounds& take, int most_calls, int calls_to_cover);

// Throws Unmeasured, which names `who`, if the calls are too quick to show.
CallTime LessOverhead(const Laps& laps, const Baseline& baseline, const char* who);

}  // namespace assay::verify
