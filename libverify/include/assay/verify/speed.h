// Times a candidate beside its reference, by a clock that neither can reach.
#pragma once

#include <memory>

#include "assay/verify/audit.h"

namespace assay::verify {

// The check that a wrong answer to a timed call belongs to.
inline constexpr const char* kTimedCallsCheck = "RUN-01";

// Calls that are timed together.
struct Round {
  enum class Kind {
    // The module may compile, tune and capture graphs.
    kWarmUp,
    kTimed,
    // All but the calls themselves, after a round of as many calls.
    kIdle,
  };

  Kind kind = Kind::kTimed;
  // The module, its weights and its random state. Its inputs are not used.
  Call call;
  int calls = 1;
  // The inputs of each call, all of one shape. The module must not see them before the clock
  // starts.
  std::function<Arguments(int)> inputs;
};

struct Lap {
  // With the outputs of each call in turn, as they were when the clock stopped.
  Reply reply;
  double seconds = 0;
};

class TimedKernel : public Kernel {
 public:
  virtual Lap Time(const Round& round) = 0;
  // Between these the device does no other work. The second throws if it may have.
  virtual void BeginAlone() {}
  virtual void EndAlone() {}
};

// What a TimedKernel must have room for.
struct RoundSize {
  int most_calls = 1;
  // Of one call.
  int64_t input_bytes = 0;
  int64_t output_bytes = 0;
  // For the module's temporaries, if it helps.
  int64_t spare_bytes = 0;
};

// See assay.v1.CallTime.
struct CallTime {
  // The seconds a call in each round, in rising order.
  std::vector<double> rounds;
  int calls_a_round = 0;

  // `share` is from 0 to 1.
  [[nodiscard]] double Quantile(double share) const;
};

// What a round of so many calls takes without the calls themselves.
struct Overhead {
  int calls = 1;
  double seconds = 0;
  // Between the quartiles.
  double spread = 0;
};

// What is measured in the reference's process. No candidate has a part in it.
struct Baseline {
  CallTime reference;
  // By rising calls, from 1.
  std::vector<Overhead> overheads;
};

struct SpeedOptions {
  // Each starts a module. One is destroyed before the other is started, so that neither can slow
  // the other down.
  std::function<std::unique_ptr<TimedKernel>(const RoundSize&)> start_candidate;
  std::function<std::unique_ptr<TimedKernel>(const RoundSize&)> start_reference;
  // The device memory that a round may fill.
  int64_t room_bytes = 0;
  // Outputs with the error of TF32 count as right.
  bool allow_tf32 = false;
  // What a round may fill besides, if its calls are small enough to leave the truth room.
  int64_t more_room_bytes = 0;
  // With these, a task's candidates on one device share a baseline.
  std::function<std::optional<Baseline>()> recall;
  std::function<void(const Baseline&)> remember;
};

struct Speed {
  // If not empty, nothing was measured.
  std::string why_not;
  // A wrong answer to a timed call.
  std::optional<Finding> finding;
  CallTime candidate;
  CallTime reference;
  // For a candidate that is too quick to measure beside a reference that is not.
  std::optional<double> least_speedup;

  // For a speed that was measured.
  [[nodiscard]] plain::Timing Summary() const;
};

// Every call gets inputs of its own, and each of the candidate's outputs is held against the
// reference's. Those that are furthest from it, and some at random, are held against the truth.
// Throws as Audit does.
Speed MeasureSpeed(Task& task, const AuditOptions& options, const SpeedOptions& speed_options,
                   Observer& observer);

}  // namespace assay::verify
