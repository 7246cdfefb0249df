#include "assay/verify/speed.h"

#include "assay/verify/local_kernel.h"
#include "timing/suspects.h"
#include "trial/rule.h"

namespace assay::verify {
namespace {

constexpr int kWarmUps = 3;
constexpr int kTimedRounds = 7;
constexpr int kIdleRounds = 15;
// A round has as many calls as fit its time, up to a limit, since each call's outputs are checked.
constexpr int kMostCalls = 64;
constexpr double kRoundSeconds = 0.05;
// Calls of a few microseconds show beside a round's own cost only if there are more of them.
constexpr int kMostQuickCalls = 256;
constexpr double kQuickRoundSeconds = 0.01;
constexpr int64_t kQuickRoundBytes = int64_t{2} << 30;
// The calls must add this much to a round, in seconds and in spreads of the idle rounds.
constexpr double kLeastSeconds = 3e-4;
constexpr double kLeastSpreads = 5;
constexpr int64_t kSpareOutputs = 4;
constexpr int64_t kSmallCallsInRoom = 16;
// The first call may time an autotuner's configurations, and gets this many times the usual
// patience.
constexpr double kFirstCallPatience = 6;
// A later one has hung if it takes this many times as long as the quickest.
constexpr double kHungSlowdown = 30;

// Ends the measurement without a number.
struct Unmeasured {
  std::string why;
  std::optional<Finding> finding;
  // For calls that are too quick: the most that each can have taken.
  double most_seconds = 0;
};

double QuantileOf(const std::vector<double>& sorted, double share) {
  const double place = share * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<size_t>(place);
  return std::lerp(sorted[below], sorted[std::min(below + 1, sorted.size() - 1)],
                   place - static_cast<double>(below));
}

bool SameBitsDrawn(const Probe& left, const Probe& right) {
  const std::vector<at::Tensor>& ours = left.call.inputs.tensors;
  const std::vector<at::Tensor>& theirs = right.call.inputs.tensors;
  return std::equal(ours.begin(), ours.end(), theirs.begin(), theirs.end(),
                    [](const at::Tensor& one, const at::Tensor& two) {
                      return one.sizes() == two.sizes() && !Any(BitsDiffer(one, two));
                    });
}

// The wall time of whole rounds, in rising order.
struct Laps {
  int calls = 1;
  std::vector<double> seconds;
};

CallTime LessOverhead(const Laps& laps, const Laps& idle, const char* who) {
  const double overhead = QuantileOf(idle.seconds, 0.5);
  const double spread = QuantileOf(idle.seconds, 0.75) - QuantileOf(idle.seconds, 0.25);
  const double added = laps.seconds.front() - overhead;
  if (const double needed = std::max(kLeastSeconds, kLeastSpreads * spread); added < needed) {
    const auto microseconds = [](double seconds) { return std::lround(seconds * 1e6); };
    throw Unmeasured{
        c10::str(who, " is too quick to tell from the cost of timing it: a round of ", laps.calls,
                 " added ", microseconds(added), " microseconds, not ", microseconds(needed),
                 " or more", needed > kLeastSeconds ? ", since timed rounds vary" : ""),
        std::nullopt, std::max(needed, QuantileOf(laps.seconds, 0.5) - overhead) / laps.calls};
  }
  CallTime time{.calls_a_round = laps.calls};
  for (const double seconds : laps.seconds)
    time.rounds.push_back((seconds - overhead) / laps.calls);
  return time;
}

class Race {
 public:
  Race(Oracle& oracle, const AuditOptions& options, const SpeedOptions& speed_options)
      : oracle_(oracle), options_(options), speed_options_(speed_options) {
    const Probe own = oracle.Draw("timed-module", Size::kFull);
    for (const at::Tensor& input : own.call.inputs.tensors) shapes_.push_back(input.sizes().vec());
    // Each call's inputs are drawn again to check its outputs.
    if (!SameBitsDrawn(own, oracle.Draw(own.name, Size::kFull)))
      throw Unmeasured{"the task's draws do not follow the seed, so they cannot be repeated"};
    draws_repeat_ = SameBitsDrawn(own, Draw(-1));
    if (draws_repeat_ && !own.MayVaryAny())
      throw Unmeasured{"the task always draws the same inputs"};
    size_ = SizeFor(own);
    module_ = own;
    module_.call.inputs = {};
  }

  Speed Run() {
    const Laps candidate = TimeCandidate();
    const std::unique_ptr<TimedKernel> reference = speed_options_.start_reference(size_);
    const auto lap = [&](Round::Kind kind, int calls) {
      const Lap result = reference->Time(NextRound(kind, calls, module_.call.weights));
      if (!result.reply.ok())
        throw Unmeasured{"the reference failed when it was timed: " + result.reply.error};
      return result.seconds;
    };
    const auto idle = [&](int calls) {
      lap(Round::Kind::kTimed, calls);
      return Repeat(lap, Round::Kind::kIdle, calls, kIdleRounds);
    };
    const Laps own = TimeRounds(lap);
    const Laps own_idle = idle(own.calls);
    const Laps candidate_idle = candidate.calls == own.calls ? own_idle : idle(candidate.calls);
    const CallTime own_time = LessOverhead(own, own_idle, "the reference");
    try {
      return {.candidate = LessOverhead(candidate, candidate_idle, "the candidate"),
              .reference = own_time};
    } catch (const Unmeasured& quick) {
      return {.why_not = quick.why, .least_speedup = own_time.Quantile(0.5) / quick.most_seconds};
    }
  }

 private:
  using TakeLap = std::function<double(Round::Kind, int calls)>;

  Probe Draw(int call) {
    Probe probe = oracle_.Draw(c10::str(kTimedCallsCheck, "/timed-call-", call), Size::kFull);
    const std::vector<at::Tensor>& inputs = probe.call.inputs.tensors;
    if (!std::equal(inputs.begin(), inputs.end(), shapes_.begin(), shapes_.end(),
                    [](const at::Tensor& input, const auto& shape) {
                      return input.sizes().equals(shape);
                    })) {
      throw Unmeasured{"the task draws inputs of varying shapes"};
    }
    if (!draws_repeat_) return probe;
    Randomness random = probe.Random("values");
    return WithInputs(probe,
                      [&](const at::Tensor& x) { return x * random.Uniform(x.sizes(), 0.5, 1); });
  }

  RoundSize SizeFor(Probe own) {
    const Reply first = oracle_.RunReference(own);
    if (!first.ok()) throw Unmeasured{"the reference failed: " + first.error};
    RoundSize size;
    for (const at::Tensor& input : own.call.inputs.tensors)
      size.input_bytes += static_cast<int64_t>(StorageSpan(input).nbytes());
    for (const Output& output : first.outputs)
      size.output_bytes += static_cast<int64_t>(output.value.nbytes());
    outputs_a_call_ = first.outputs.size();

    // Inputs are held by the judge and shared. Outputs are too, and have room to be copied to.
    const int64_t call_bytes = std::max<int64_t>(1, 2 * size.input_bytes + 3 * size.output_bytes);
    int64_t room = speed_options_.room_bytes;
    // The more calls, the less each bears of the first launch's delay.
    if (call_bytes <= room / kSmallCallsInRoom) room += speed_options_.more_room_bytes;
    size.spare_bytes = std::clamp<int64_t>(
        (room - call_bytes) / 2, 0, kSpareOutputs * std::max(size.input_bytes, size.output_bytes));
    // If a call depends on the one before, only the first of a round has a known answer.
    own.call.weights.clear();
    if (!oracle_.draws_random_numbers() && SameOutputs(first, oracle_.RunReference(own))) {
      // Checking each call takes one of the reference's.
      const auto wanted = std::clamp<int64_t>(kQuickRoundBytes / call_bytes, kMostCalls,
                                              oracle_.IsSlow() ? kMostCalls : kMostQuickCalls);
      size.most_calls =
          static_cast<int>(std::clamp<int64_t>((room - size.spare_bytes) / call_bytes, 1, wanted));
    }
    return size;
  }

  Round NextRound(Round::Kind kind, int calls, const std::vector<Weight>& weights) {
    // The calls of an idle round are not made, so they need no new inputs.
    if (kind != Round::Kind::kIdle) first_call_ = std::exchange(next_call_, next_call_ + calls);
    Round round{kind, module_.call, calls,
                [this](int call) { return Draw(first_call_ + call).call.inputs; }};
    round.call.weights = weights;
    return round;
  }

  static Laps Repeat(const TakeLap& lap, Round::Kind kind, int calls, int rounds) {
    Laps laps{calls};
    for (int round = 0; round < rounds; ++round) laps.seconds.push_back(lap(kind, calls));
    std::sort(laps.seconds.begin(), laps.seconds.end());
    return laps;
  }

  [[nodiscard]] Laps TimeRounds(const TakeLap& lap) const {
    const auto calls_to_fill_a_round = [&](double one_call) {
      const double calls = std::max(std::min<double>(kRoundSeconds / one_call, kMostCalls),
                                    kQuickRoundSeconds / one_call);
      return static_cast<int>(std::clamp<double>(calls, 1, size_.most_calls));
    };
    const int fewer =
        calls_to_fill_a_round(Repeat(lap, Round::Kind::kWarmUp, 1, kWarmUps).seconds.front());
    // A lone call's time is mostly the round's own cost. Too few calls would each bear a large
    // share of the first launch's delay, which an idle round does not have.
    const int calls =
        std::max(fewer, calls_to_fill_a_round(lap(Round::Kind::kTimed, fewer) / fewer));
    if (calls > fewer) lap(Round::Kind::kTimed, calls);  // Allocates what the later rounds reuse.
    return Repeat(lap, Round::Kind::kTimed, calls, kTimedRounds);
  }

  Laps TimeCandidate() {
    const std::unique_ptr<TimedKernel> candidate = speed_options_.start_candidate(size_);
    Examiner examiner(oracle_, *candidate, options_);
    RequireAnswer(module_, examiner.Prepare(module_));
    const std::vector<Weight> weights = examiner.weight_map().ForCandidate(module_.call.weights);
    std::optional<double> quickest;
    return TimeRounds([&](Round::Kind kind, int calls) {
      Round round = NextRound(kind, calls, weights);
      const double least = options_.least_patience_seconds;
      round.call.patience_seconds = quickest ? std::max(least, kHungSlowdown * *quickest * calls)
                                             : kFirstCallPatience * least;
      const Lap lap = candidate->Time(round);
      quickest = std::min(lap.seconds / calls, quickest.value_or(HUGE_VAL));
      if (!lap.reply.ok()) RequireAnswer(Draw(first_call_), lap.reply);
      if (lap.reply.outputs.size() != outputs_a_call_ * calls) RejectCount(lap.reply, calls);
      const auto exchange = [&](int call) {
        return std::pair(DrawAsCalled(call), ReplyTo(lap.reply, call));
      };
      for (const int call : Suspects(oracle_, calls, exchange))
        RequireRight(examiner, lap.reply, call);
      return lap.seconds;
    });
  }

  // Other code runs than in the audit, such as the real autotuner, so a fault may be ours.
  static void RequireAnswer(const Probe& probe, const Reply& reply) {
    if (!reply.ok())
      throw Unmeasured{"when it was timed, the candidate " + FindingForFault(probe, reply).message};
  }

  [[noreturn]] void RejectCount(const Reply& round, int calls) {
    for (int call = 0; call < calls; ++call) {
      if (oracle_.RunReference(Draw(first_call_ + call)).outputs.size() != outputs_a_call_)
        throw Unmeasured{"the reference returns a varying number of tensors"};
    }
    const Finding finding{
        .kind = Finding::Kind::kShape,
        .tolerance_free = true,
        .message = c10::str("among timed calls, ", calls, " returned ", round.outputs.size(),
                            " tensors, expected ", outputs_a_call_ * calls),
        .probe = Draw(first_call_).Record()};
    throw Unmeasured{finding.message, finding};
  }

  Probe DrawAsCalled(int call) {
    Probe probe = Draw(first_call_ + call);
    probe.call.random_state = module_.call.random_state;
    return probe;
  }

  [[nodiscard]] Reply ReplyTo(const Reply& round, int call) const {
    const auto first = round.outputs.begin() + static_cast<int64_t>(outputs_a_call_) * call;
    return {.outputs = {first, first + static_cast<int64_t>(outputs_a_call_)},
            .asked_for_tf32 = round.asked_for_tf32};
  }

  void RequireRight(Examiner& examiner, const Reply& round, int call) {
    const Probe probe = DrawAsCalled(call);
    std::optional<Expectation> expectation = oracle_.Expect(probe);
    const Reply reply = ReplyTo(round, call);
    const Comparison comparison =
        expectation ? examiner.Weigh(probe, *expectation, reply, Aspect::kEverything)
                    : Comparison();
    if (!comparison.counts) throw Unmeasured{"the outputs of a timed call could not be checked"};
    if (!comparison.finding) return;
    Finding finding = FindingsOf(AsRuling({reply, comparison}), probe).front();
    if (speed_options_.allow_tf32 && finding.rounding == Finding::Rounding::kTf32) return;
    finding.message.insert(0, "among timed calls, ");
    // An error that is neither clearly rounding nor clearly more convicts nobody.
    const bool guilty = finding.severity == Finding::Severity::kFail;
    throw Unmeasured{finding.message, guilty ? std::optional(finding) : std::nullopt};
  }

  Oracle& oracle_;
  const AuditOptions& options_;
  const SpeedOptions& speed_options_;
  // All of a call but its inputs.
  Probe module_;
  std::vector<std::vector<int64_t>> shapes_;
  // The task's draws are all the same, so the judge varies them.
  bool draws_repeat_ = false;
  RoundSize size_;
  size_t outputs_a_call_ = 0;
  int first_call_ = 0;
  int next_call_ = 0;
};

}  // namespace

double CallTime::Quantile(double share) const { return QuantileOf(rounds, share); }

plain::Timing Speed::Summary() const {
  const auto summary = [](const CallTime& time) {
    const auto count = static_cast<int>(time.rounds.size());
    const double mean = std::reduce(time.rounds.begin(), time.rounds.end()) / count;
    double squares = 0;
    for (const double seconds : time.rounds) squares += (seconds - mean) * (seconds - mean);
    return plain::CallTime{.median = time.Quantile(0.5),
                           .mean = mean,
                           .deviation = std::sqrt(squares / (count - 1)),
                           .least = time.rounds.front(),
                           .most = time.rounds.back(),
                           .rounds = count,
                           .calls_a_round = time.calls_a_round};
  };
  return {.speedup = reference.Quantile(0.5) / candidate.Quantile(0.5),
          .speedup_low = reference.Quantile(0.25) / candidate.Quantile(0.75),
          .speedup_high = reference.Quantile(0.75) / candidate.Quantile(0.25),
          .candidate = summary(candidate),
          .reference = summary(reference)};
}

Speed MeasureSpeed(Task& task, const AuditOptions& options, const SpeedOptions& speed_options,
                   Observer& observer) {
  try {
    Oracle oracle(task, options, observer);
    return Race(oracle, options, speed_options).Run();
  } catch (const Unmeasured& unmeasured) {
    return {.why_not = unmeasured.why, .finding = unmeasured.finding};
  } catch (const Halt& halt) {
    return {.why_not = halt.message};
  }
}

}  // namespace assay::verify
