// ORD-02: a right kernel repeats bit for bit, and returns memory of its own.
#include "checks/checks.h"
#include "compare/mismatch.h"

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
    finding.mismatch = Locate(differs, before, after);
    finding.mismatch->output = static_cast<int>(i);
    finding.message = lead + Describe(c10::str("output ", i), *finding.mismatch);
    return finding;
  }
  return std::nullopt;
}

std::optional<Finding> FindAlias(const Terms& terms, const Reply& reference, const Reply& reply) {
  const bool has_buffer =
      std::ranges::any_of(terms.tensors, [](const Term& term) { return term.used.output == true; });
  for (size_t i = 0; i < std::min(reference.outputs.size(), reply.outputs.size()); ++i) {
    const Output& allowed = reference.outputs[i];
    const Output& output = reply.outputs[i];
    const bool input = output.aliases_input && !allowed.aliases_input && !has_buffer;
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

Ruling RuleOnFiveRuns(Examiner& examiner, const Probe& probe) {
  // The second run shows whether the reference reuses the memory of the first.
  examiner.Anticipate(probe);
  examiner.oracle().RunReference(probe);
  const Reply reference = examiner.oracle().RunReference(probe);
  if (!reference.ok()) return {};

  Ruling ruling{.counts = true};
  std::optional<Finding> difference;
  std::optional<Finding> alias;
  for (int run = 0; run < kRuns; ++run) {
    Reply reply = examiner.RunCandidate(probe, reference);
    if (!reply.ok()) return {.reply = std::move(reply)};
    if (!reply.HasAllData()) {
      ruling.findings.push_back(
          {.kind = Finding::Kind::kShape, .message = "an output is too large to compare"});
      return ruling;
    }
    examiner.Anticipate(probe);
    if (!alias) alias = FindAlias(*probe.terms, reference, reply);
    if (run == 0) {
      ruling.reply = std::move(reply);
    } else if (!difference && probe.terms->used.deterministic != false) {
      difference = FindDifference(ruling.reply, reply, run);
    }
  }
  if (difference && !ReferenceRepeats(examiner.oracle(), probe, reference)) {
    difference.reset();
    ruling.counts = alias.has_value();
  }
  if (difference) ruling.findings.push_back(*difference);
  if (alias) ruling.findings.push_back(*alias);
  return ruling;
}

}  // namespace

void CheckRepeatability(Trial& trial) {
  trial.NotApplicable("the reference does not repeat itself");
  trial.Apply(trial.Draw("five-runs"), RuleOnFiveRuns);
}

ASSAY_CHECK(CheckRepeatability, "ORD-02", 4, "repeatability and aliasing",
            "gives the same bits on every run, in memory that no input or earlier output shares");

}  // namespace assay::verify
