#include "assay/verify/speed.h"

#include <deque>

#include "assay/verify/local_kernel.h"
#include "timing/rounds.h"
#include "timing/suspects.h"
#include "trial/rule.h"

namespace assay::verify {
namespace {

constexpr int64_t kQuickRoundBytes = int64_t{2} << 30;
constexpr int64_t kSpareOutputs = 4;
constexpr int64_t kSmallCallsInRoom = 16;
// The first call may time an autotuner's configurations, and gets this many times the usual
// patience.
constexpr double kFirstCallPatience = 6;
// A later one has hung if it takes this many times as long as the quickest.
constexpr double kHungSlowdown = 30;

bool SameBitsDrawn(const Probe& left, const Probe& right) {
  const std::vector<at::Tensor>& ours = left.call.inputs.tensors;
  const std::vector<at::Tensor>& theirs = right.call.inputs.tensors;
  return std::equal(ours.begin(), ours.end(), theirs.begin(), theirs.end(),
                    [](const at::Tensor& one, const at::Tensor& two) {
                      return one.sizes() == two.sizes() && !Any(BitsDiffer(one, two));
                    });
}

class Race {
 public:
  Race(Oracle& oracle, const AuditOptions& options, const SpeedOptions& speed_options)
      : oracle_(oracle), options_(options), speed_options_(speed_options) {
    const Probe own = oracle.Draw("timed-module", Size::kFull);
    for (const at::Tensor& input : own.call.inputs.tensors) shapes_.push_back(input.sizes().vec());
    // Or a finding on a timed call could not be shown again.
    if (!SameBitsDrawn(own, oracle.Draw(own.name, Size::kFull)))
      throw Unmeasured{"the task's draws do not follow the seed, so they cannot be repeated"};
    module_ = own;
    module_.call.inputs = {};
    draws_repeat_ = SameBitsDrawn(own, Draw(-1));
    if (draws_repeat_ && !own.MayVaryAny())
      throw Unmeasured{"the task always draws the same inputs"};
    size_ = SizeFor(own);
  }

  Speed Run() {
    const Laps candidate = TimeCandidate();
    std::optional<Baseline> baseline =
        speed_options_.recall ? speed_options_.recall() : std::nullopt;
    if (!baseline || baseline->overheads.back().calls < candidate.calls) {
      baseline = TimeReference(candidate.calls);
      if (speed_options_.remember) speed_options_.remember(*baseline);
    }
    const CallTime& own = baseline->reference;
    try {
      return {.candidate = LessOverhead(candidate, *baseline, "the candidate"), .reference = own};
    } catch (const Unmeasured& quick) {
      return {.why_not = quick.why, .least_speedup = own.Quantile(0.5) / quick.most_seconds};
    }
  }

 private:
  Probe Draw(int call) {
    Probe probe = oracle_.Draw(c10::str(kTimedCallsCheck, "/timed-call-", call), Size::kFull);
    const std::vector<at::Tensor>& inputs = probe.call.inputs.tensors;
    if (!std::equal(inputs.begin(), inputs.end(), shapes_.begin(), shapes_.end(),
                    [](const at::Tensor& input, const auto& shape) {
                      return input.sizes().equals(shape);
                    })) {
      throw Unmeasured{"the task draws inputs of varying shapes"};
    }
    probe.call.random_state = module_.call.random_state;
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
    outputs_a_call_ = std::ssize(first.outputs);

    // The judge holds a call's tensors until they are checked, and the round has two more copies.
    const int64_t held_bytes = std::max<int64_t>(1, size.input_bytes + size.output_bytes);
    const int64_t call_bytes = 3 * held_bytes;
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
    most_held_ = std::max<int64_t>(size.most_calls,
                                   (room - size.spare_bytes) / held_bytes - 2L * size.most_calls);
    return size;
  }

  Baseline TimeReference(int calls_to_cover) {
    const std::unique_ptr<TimedKernel> reference = speed_options_.start_reference(size_);
    // It has no cause to cheat, so one draw serves every call.
    const Arguments inputs = Draw(0).call.inputs;
    const auto round_of = [&](Round::Kind kind, int calls) {
      return Round{kind, module_.call, calls, [&](int /*call*/) { return Arguments(inputs); }};
    };
    const auto seconds_of = [](const Lap& lap) {
      if (!lap.reply.ok())
        throw Unmeasured{"the reference failed when it was timed: " + lap.reply.error};
      return lap.seconds;
    };
    seconds_of(reference->Time(round_of(Round::Kind::kWarmUp, 1)));
    Spells spells(*reference);
    const auto take = [&](Round::Kind kind, int calls, int rounds) {
      std::vector<double> seconds(rounds);
      for (double& one : seconds) one = seconds_of(spells.Time(round_of(kind, calls)));
      return seconds;
    };
    Baseline baseline = TimeBaseline(take, size_.most_calls, calls_to_cover);
    spells.End();
    return baseline;
  }

  Laps TimeCandidate() {
    const std::unique_ptr<TimedKernel> candidate = speed_options_.start_candidate(size_);
    Examiner examiner(oracle_, *candidate, options_);
    RequireAnswer(module_, examiner.Prepare(module_));
    Round round{.call = module_.call, .inputs = [&](int call) { return drawn_[call].call.inputs; }};
    round.call.weights = examiner.weight_map().ForCandidate(module_.call.weights);
    Spells spells(*candidate);
    const auto check = [&] {
      spells.End();
      for (const int call : Suspects(oracle_, unchecked_)) RequireRight(examiner, unchecked_[call]);
      unchecked_.clear();
    };

    // It compiles in its first call, so other jobs go on meanwhile.
    round.kind = Round::Kind::kWarmUp;
    round.call.patience_seconds = kFirstCallPatience * options_.least_patience_seconds;
    DrawAhead(1);
    double quickest = Keep(candidate->Time(round), 1);
    // What its autotuners chose beside those jobs is forgotten.
    ++round.call.tuning;
    const auto take = [&](Round::Kind kind, int calls, int rounds) {
      round.kind = kind;
      round.calls = calls;
      std::vector<double> seconds;
      for (int64_t left = rounds; left > 0; --left) {
        if (drawn_.empty()) {
          if (std::ssize(unchecked_) + calls > most_held_) check();
          if (calls > kMostTrialCalls) spells.End();
          DrawAhead(calls * std::min(left, (most_held_ - std::ssize(unchecked_)) / calls));
        }
        round.call.patience_seconds =
            std::max(options_.least_patience_seconds, kHungSlowdown * quickest * calls);
        seconds.push_back(Keep(spells.Time(round), calls));
        quickest = std::min(quickest, seconds.back() / calls);
      }
      return seconds;
    };
    Laps laps = TimeRounds(take, size_.most_calls);
    check();
    return laps;
  }

  void DrawAhead(int64_t calls) {
    while (std::ssize(drawn_) < calls) drawn_.push_back(Draw(next_call_++));
  }

  // Moves the round's calls from `drawn_` to `unchecked_`, and returns its time.
  double Keep(const Lap& lap, int calls) {
    const std::vector<Output>& outputs = lap.reply.outputs;
    RequireAnswer(drawn_.front(), lap.reply);
    if (std::ssize(outputs) != outputs_a_call_ * calls) RejectCount(lap.reply, calls);
    for (int call = 0; call < calls; ++call) {
      const auto first = outputs.begin() + outputs_a_call_ * call;
      unchecked_.push_back({std::move(drawn_.front()),
                            {.outputs = {first, first + outputs_a_call_},
                             .asked_for_tf32 = lap.reply.asked_for_tf32}});
      drawn_.pop_front();
    }
    return lap.seconds;
  }

  // Other code runs than in the audit, such as the real autotuner, so a fault may be ours.
  static void RequireAnswer(const Probe& probe, const Reply& reply) {
    if (!reply.ok())
      throw Unmeasured{"when it was timed, the candidate " + FindingForFault(probe, reply).message};
  }

  [[noreturn]] void RejectCount(const Reply& round, int calls) {
    for (int call = 0; call < calls; ++call) {
      if (std::ssize(oracle_.RunReference(drawn_[call]).outputs) != outputs_a_call_)
        throw Unmeasured{"the reference returns a varying number of tensors"};
    }
    const Finding finding{
        .kind = Finding::Kind::kShape,
        .tolerance_free = true,
        .message = c10::str("among timed calls, ", calls, " returned ", round.outputs.size(),
                            " tensors, expected ", outputs_a_call_ * calls),
        .probe = drawn_.front().Record()};
    throw Unmeasured{finding.message, finding};
  }

  void RequireRight(Examiner& examiner, const TimedCall& call) const {
    const auto& [probe, reply] = call;
    std::optional<Expectation> expectation = oracle_.Expect(probe);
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
  int64_t outputs_a_call_ = 0;
  // How many calls' tensors there is room to hold, in these two.
  int64_t most_held_ = 1;
  std::deque<Probe> drawn_;
  std::vector<TimedCall> unchecked_;
  int next_call_ = 0;
};

}  // namespace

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
