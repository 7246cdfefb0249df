// ORD-02: a right kernel repeats bit for bit, and returns memory of its own.
#include "gates/gates.h"
#include "mismatch.h"

namespace assay::verify {
namespace {

constexpr int kRuns = 5;
// Before a difference is held against the candidate, the reference gets more chances to show one.
constexpr int kExtraReferenceRuns = 10;

std::optional<Finding> FindDifference(const Reply& first, const Reply& later, int run) {
  const std::string lead = c10::str("run ", run + 1, " differs from run 1: ");
  Finding finding{.kind = Finding::Kind::kUnrepeatable,
                  .message = lead + "the outputs have other shapes or dtypes"};
  if (first.outputs.size() != later.outputs.size()) return finding;
  for (size_t i = 0; i < first.outputs.size(); ++i) {
    const at::Tensor& before = first.outputs[i].value;
    const at::Tensor& after = later.outputs[i].value;
    if (before.sizes() != after.sizes() || before.dtype() != after.dtype()) return finding;

    const at::Tensor differs = BitsDiffer(before, after);
    if (!Any(differs)) continue;
    finding.mismatch = Locate(differs, AsDouble(before), AsDouble(after));
    finding.mismatch->output = static_cast<int>(i);
    finding.message = lead + Describe(c10::str("output ", i), *finding.mismatch);
    return finding;
  }
  return std::nullopt;
}

std::optional<Finding> FindAlias(const Reply& reference, const Reply& reply) {
  for (size_t i = 0; i < std::min(reference.outputs.size(), reply.outputs.size()); ++i) {
    const Output& allowed = reference.outputs[i];
    const Output& output = reply.outputs[i];
    const bool input = output.aliases_input && !allowed.aliases_input;
    if (input || (output.aliases_previous && !allowed.aliases_previous)) {
      return Finding{.kind = Finding::Kind::kAlias,
                     .message = c10::str("output ", i, " shares memory with ",
                                         input ? "an input" : "an earlier output")};
    }
  }
  return std::nullopt;
}

bool ReferenceRepeats(Oracle& oracle, const Probe& probe, const Reply& first) {
  for (int run = 0; run < kExtraReferenceRuns; ++run) {
    if (!SameOutputs(first, oracle.RunReference(probe))) return false;
  }
  return true;
}

}  // namespace

void CheckRepeatability(Trial& trial) {
  const Probe probe = trial.Draw("five-runs");
  // The second run shows whether the reference reuses the memory of the first.
  trial.oracle().RunReference(probe);
  const Reply reference = trial.oracle().RunReference(probe);
  if (!reference.ok()) return trial.Skip();

  std::optional<Reply> first;
  std::optional<Finding> difference;
  std::optional<Finding> alias;
  for (int run = 0; run < kRuns; ++run) {
    const std::optional<Reply> reply = trial.RunCandidate(probe, reference);
    if (!reply) return;
    if (!reply->HasAllData()) {
      trial.Count();
      return trial.Add(probe.Record(), {.kind = Finding::Kind::kShape,
                                        .message = "an output is too large to compare"});
    }
    if (!alias) alias = FindAlias(reference, *reply);
    if (!first) {
      first = reply;
    } else if (!difference) {
      difference = FindDifference(*first, *reply, run);
    }
  }
  if (difference && !ReferenceRepeats(trial.oracle(), probe, reference)) {
    difference.reset();
    trial.NotApplicable("the reference does not repeat itself");
    if (!alias) return trial.Skip();
  }
  trial.Count();
  if (difference) trial.Add(probe.Record(), *difference);
  if (alias) trial.Add(probe.Record(), *alias);
}

}  // namespace assay::verify
