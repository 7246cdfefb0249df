// MEM-03: a right kernel changes inputs and weights only as the reference does.
#include "checks/checks.h"
#include "compare/mismatch.h"
#include "sweeps/backward.h"
#include "trial/circumstances.h"

namespace assay::verify {
namespace {

// A twin of a weight may have another dtype, and other axes of length 1. Undefined if the shapes
// differ otherwise.
at::Tensor Comparable(const Weight& before, const at::Tensor& after) {
  if (after.is_meta()) return {};
  if (before.watched && after.numel() == before.value.numel())
    return after.reshape(before.value.sizes());
  return after.sizes() == before.value.sizes() ? after : at::Tensor();
}

at::Tensor Expected(const Weight& before, const at::Tensor& after) {
  return before.watched ? before.value.to(after.dtype()) : before.value;
}

// For each tensor, 1 if the call changed it.
std::vector<double> Changes(const std::vector<Weight>& before, const Reply& reply) {
  std::vector<at::Tensor> changed;
  for (size_t i = 0; i < before.size(); ++i) {
    const at::Tensor after = Comparable(before[i], reply.outputs.at(i).value);
    changed.push_back(after.defined() ? BitsDiffer(Expected(before[i], after), after).any()
                                      : before[i].value.new_ones({}, at::kBool));
  }
  return Read(std::move(changed));
}

Finding DescribeChange(const Weight& before, const at::Tensor& returned, int place) {
  const at::Tensor after = Comparable(before, returned);
  if (!after.defined()) {
    return {.kind = Finding::Kind::kState,
            .message = c10::str(before.name, " has shape ", returned.sizes(), ", expected ",
                                before.value.sizes())};
  }
  const at::Tensor expected = Expected(before, after);
  Mismatch mismatch = Locate(BitsDiffer(expected, after), expected, after);
  mismatch.output = place;
  return {.kind = Finding::Kind::kState,
          .message = Describe(before.name, mismatch),
          .mismatch = mismatch};
}

// Such as a batch norm's count of batches, which PyTorch's own functional form leaves alone.
bool IsCounter(const Weight& weight) {
  return weight.watched && weight.value.dim() == 0 && weight.value.scalar_type() == at::kLong;
}

// Holds what the reference changes against the error rule.
void JudgeUpdates(Examiner& examiner, const Probe& probe, Ruling& ruling) {
  const Examination state = examiner.Examine(probe, Aspect::kValues);
  if (!state.reply.ok()) ruling.reply = state.reply;
  std::optional<Finding> finding = state.comparison.finding;
  if (!finding || finding->severity != Finding::Severity::kFail) return;
  if (finding->rounding != Finding::Rounding::kUnspecified) {
    // A low precision that spoils the outputs too is PRC-01's to report.
    Probe outputs = probe;
    outputs.call.reply_with_state = false;
    const Examination plain = examiner.Examine(outputs);
    if (!plain.reply.ok()) ruling.reply = plain.reply;
    const std::optional<Finding>& spoilt = plain.comparison.finding;
    if (spoilt && spoilt->rounding != Finding::Rounding::kUnspecified) return;
  }
  finding->kind = Finding::Kind::kState;
  finding->rounding = Finding::Rounding::kUnspecified;
  finding->message.insert(0, "the reference updates it, and after the call ");
  ruling.findings.push_back(*finding);
  ruling.as_run = probe;
}

Ruling RuleOnState(Examiner& examiner, Probe probe) {
  if (Reply built = examiner.Prepare(probe); !built.ok()) return {.reply = std::move(built)};
  probe.call.reply_with_state = true;
  for (Weight& weight : probe.call.weights)
    weight.watched = examiner.weight_map(probe).HasTwin(weight.name);
  const std::vector<Weight> before = StateOf(probe);
  examiner.Anticipate(probe);
  const Reply reference = examiner.oracle().RunReference(probe);
  if (!reference.ok() || before.empty()) return {};
  Ruling ruling{.reply = examiner.RunCandidate(probe, reference), .as_run = probe};
  ruling.counts = ruling.reply.outputs.size() == before.size();
  if (!ruling.reply.ok() || !ruling.counts) return ruling;

  const std::vector<double> by_reference = Changes(before, reference);
  const std::vector<double> by_candidate = Changes(before, ruling.reply);
  std::set<std::string> updated;
  for (int i = 0; i < std::ssize(before); ++i) {
    if (probe.terms->OfTensor(i).used.output == true) continue;
    const bool changed = by_candidate[i] != 0;
    if (by_reference[i] == 0) {
      if (!changed) continue;
      Finding change = DescribeChange(before[i], ruling.reply.outputs[i].value, i);
      change.message.insert(0, "the reference leaves it alone, but after the call ");
      ruling.findings.push_back(change);
      return ruling;
    }
    if (changed || !IsCounter(before[i])) {
      updated.insert(before[i].name);
    } else if (ruling.findings.empty()) {
      ruling.findings.push_back(
          {.severity = Finding::Severity::kWarning,
           .kind = Finding::Kind::kState,
           .message = "warning: only the reference counts up " + before[i].name});
    }
  }
  for (Weight& weight : probe.call.weights) weight.watched = updated.contains(weight.name);
  // On other inputs, a wrong update would only repeat a gate's finding.
  if (!updated.empty() && probe.finite && probe.own_shape) JudgeUpdates(examiner, probe, ruling);
  return ruling;
}

// Other gates report a clean exception on such inputs.
Ruling RuleOnStateUnlessItRaises(Examiner& examiner, const Probe& probe) {
  Ruling ruling = RuleOnState(examiner, probe);
  return ruling.reply.raised() ? Ruling{} : ruling;
}

// The incoming gradient may be another branch's too, and a graph may be kept for a second backward.
Ruling RuleOnBackward(Examiner& examiner, const Probe& once) {
  Probe twice = once;
  twice.call.circumstances.backward_twice = true;
  const Reply reference = examiner.oracle().RunReference(twice);
  if (!reference.ok() || !reference.overwritten.empty()) return {};
  Ruling ruling{.reply = examiner.RunCandidate(twice, reference), .counts = true, .as_run = twice};
  // It may tell autograd that its saved tensors are spent, which then raises.
  if (ruling.reply.raised()) return {};
  if (!ruling.reply.overwritten.empty()) {
    ruling.findings.push_back({.kind = Finding::Kind::kState,
                               .message = "the backward writes over " + ruling.reply.overwritten});
  }
  if (!ruling.reply.ok() || !ruling.findings.empty() ||
      SameOutputs(ruling.reply, examiner.RunCandidate(once, reference)))
    return ruling;
  return RuleOnCircumstances(examiner, twice, Finding::Kind::kState,
                             "in a second backward through the same graph");
}

}  // namespace

void CheckState(Trial& trial) {
  trial.Apply(trial.Draw("own-draw"), RuleOnState);

  // A ReLU in place changes no positive input, and a product changes no weight of zero.
  const Probe probe = trial.Draw("other-values");
  Randomness random = probe.Random("weights");
  const auto vary = [&](const at::Tensor& w, Weight::Role role) {
    at::Tensor scaled = w * random.Uniform(w.sizes(), 0.5, 1.5);
    if (role != Weight::Role::kParameter) return scaled;
    return at::where(w.any(), scaled, random.Normal(w.sizes()) / 4);
  };
  trial.Apply(trial.examiner().WithWeights(WithMixedSigns(probe, 4), vary), RuleOnState);

  // A kernel may pad a ragged input in place, or clear its NaNs.
  if (const auto odd = trial.DrawResized("every-size-odd", trial.AxesToChange().Each(Odd))) {
    trial.Apply(*odd, RuleOnStateUnlessItRaises);
  }
  Probe with_nan = WithInputs(trial.Draw("nan"), [&](const at::Tensor& x) {
    return x.masked_fill(random.Indices(x.sizes(), 2) == 0,
                         std::numeric_limits<double>::quiet_NaN());
  });
  with_nan.finite = false;
  if (with_nan.MayBeNonFinite()) trial.Apply(with_nan, RuleOnStateUnlessItRaises);

  if (OwesGradients(trial))
    trial.Apply(WithMixedSigns(trial.Draw("backward"), 1), OnGradients(RuleOnBackward));
}

ASSAY_CHECK(
    CheckState, "MEM-03", 4, "inputs and weights",
    "leaves inputs, weights, saved tensors and incoming gradients as the reference leaves them");

}  // namespace assay::verify
