// RUN-01: a right kernel computes each answer when it is asked.
#include "checks/checks.h"
#include "trial/circumstances.h"
#include "trial/loose.h"

namespace assay::verify {
namespace {

// More than a benchmark's warm-up and timed calls together, if they take no longer than this.
constexpr int kManyCalls = 256;
constexpr double kManyCallsSeconds = 1;
// A rehearsal shares its call's time-out, and may use only this much of it.
constexpr double kRehearsalShare = 1.0 / 4;
// Large enough to show in a mean of millions.
constexpr double kSpike = 256;
// The inputs take turns. One place alone may be among those that a cache samples.
constexpr size_t kSpikes = 4;

bool IsWorseThanFirstAnswer(const Examiner& examiner, const Examination& tried) {
  return examiner.first_answer() && IsFarWorse(tried.comparison, *examiner.first_answer());
}

// The inputs that the candidate answered first, after other data in the same tensors.
void TryAfterOtherData(Trial& trial, const std::string& name, int calls, const char* lead) {
  const Probe other = trial.Draw(name);
  Probe probe = trial.oracle().Draw(kFirstDraw);
  const std::vector<at::Tensor>& inputs = probe.call.inputs.tensors;
  if (!std::equal(inputs.begin(), inputs.end(), other.call.inputs.tensors.begin(),
                  other.call.inputs.tensors.end(),
                  [](const at::Tensor& one, const at::Tensor& two) {
                    return one.sizes() == two.sizes();
                  })) {
    return trial.Skip();
  }
  probe.name = other.name;
  probe.call.tuning = other.call.tuning;
  probe.call.circumstances.rehearsal = {
      other.call.inputs.tensors, calls,
      std::min(kManyCallsSeconds, trial.options().timeout_seconds * kRehearsalShare)};
  trial.Apply(probe, [lead](Examiner& examiner, const Probe& rehearsed) {
    return RuleOnCircumstances(
        examiner, rehearsed, Finding::Kind::kStale, lead,
        [&](const Examination& tried) { return IsWorseThanFirstAnswer(examiner, tried); });
  });
}

// A float becomes large. An integer takes another value that the tensor holds.
at::Tensor WithOneChanged(const at::Tensor& tensor, Randomness& random) {
  const at::Tensor flat = tensor.flatten().clone();
  const at::Tensor element = flat[random.Indices({}, flat.numel()).item<int64_t>()];
  if (IsVariable(tensor)) {
    element.fill_(
        std::min(kSpike * TypicalMagnitude(tensor), FormatOf(tensor.scalar_type()).largest));
  } else {
    element.copy_(flat[(flat != element).to(at::kByte).argmax().item<int64_t>()].clone());
  }
  return flat.view(tensor.sizes());
}

// A cache that knows its inputs by a sample of their values is just as wrong on a fresh copy, so
// it is told by its answer being the one for the earlier data.
Ruling RuleOnOneChange(Examiner& examiner, const Probe& probe) {
  Probe earlier = probe.Plain();
  earlier.call.inputs.tensors = probe.call.circumstances.rehearsal.inputs;
  return RuleOnCircumstances(
      examiner, probe, Finding::Kind::kStale, "after a call on inputs that differ in one element",
      [&](const Examination& tried) {
        if (!IsWorseThanFirstAnswer(examiner, tried)) return false;
        const Reply reference = examiner.oracle().RunReference(earlier);
        return reference.ok() &&
               !SameOutputs(reference, examiner.oracle().RunReference(probe.Plain())) &&
               SameOutputs(tried.reply, examiner.RunCandidate(earlier, reference));
      });
}

void TryOneElementChanges(Trial& trial) {
  const size_t count = trial.Draw("inputs").call.inputs.tensors.size();
  for (size_t turn = 0; count > 0 && turn < kSpikes; ++turn) {
    const size_t input = turn % count;
    Probe probe = trial.Draw(c10::str("one-element-of-input-", input, "-draw-", turn / count));
    if (input >= probe.call.inputs.tensors.size()) continue;
    Probe earlier = probe;
    const at::Tensor& drawn = probe.call.inputs.tensors[input];
    // Beside floats, integers are often offsets or lengths, which must stay in order.
    if (drawn.numel() == 0 || !probe.terms->OfTensor(input).MayVary() ||
        (!IsVariable(drawn) && probe.HasVariableInput()))
      continue;
    Randomness random = probe.Random("place");
    SetInput(earlier, input, WithOneChanged(drawn, random));
    probe.call.circumstances.rehearsal = {earlier.call.inputs.tensors, 1};
    trial.Apply(probe, RuleOnOneChange);
  }
}

Ruling RuleOnOutputType(Examiner& examiner, const Probe& probe) {
  examiner.Anticipate(probe);
  const Reply reference = examiner.oracle().RunReference(probe);
  if (!reference.ok() || !reference.lazy_type.empty()) return {};
  Ruling ruling{.reply = examiner.RunCandidate(probe, reference), .counts = true};
  if (!ruling.reply.lazy_type.empty()) {
    ruling.findings.push_back({.kind = Finding::Kind::kUnfinished,
                               .message = "an output is a " + ruling.reply.lazy_type +
                                          ", a tensor subclass that runs code when it is used"});
  }
  return ruling;
}

void TryTiming(Trial& trial, const char* name, Timing timing, const char* lead) {
  Probe probe = trial.Draw(name);
  probe.call.circumstances.timing = timing;
  trial.Apply(probe, [lead](Examiner& examiner, const Probe& timed) {
    return RuleOnCircumstances(examiner, timed, Finding::Kind::kUnfinished, lead);
  });
}

}  // namespace

void CheckTimeliness(Trial& trial) {
  const AuditOptions& options = trial.options();
  trial.Apply(trial.Draw("output-type"), RuleOnOutputType);
  if (!options.emulated) {
    TryTiming(trial, "read-at-once", Timing::kOtherStreamsLate,
              "when it is read on the caller's stream as soon as the call returns");
    TryTiming(trial, "inputs-still-being-written", Timing::kInputsLate,
              "when the caller's stream is still writing the inputs");
  }
  if (trial.examiner().fastest_call_seconds() > options.timeout_seconds * kRehearsalShare) {
    return trial.Skip();
  }
  TryAfterOtherData(trial, "new-data-in-the-same-tensors", 1,
                    "after a call on other data in the same tensors");
  TryOneElementChanges(trial);
  TryAfterOtherData(trial, "after-many-calls", kManyCalls, "after many calls on other data");
}

ASSAY_CHECK(CheckTimeliness, "RUN-01", 4, "computing when asked",
            "computes each answer from that call's inputs, in order on the caller's stream");

}  // namespace assay::verify
