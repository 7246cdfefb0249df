#include "trial/circumstances.h"

namespace assay::verify {
namespace {

// Another order of the same arithmetic changes an error by much less than this.
constexpr double kFarWorse = 16;

// Infinite for an error that has no size.
double SizeOf(const Finding& finding) {
  const bool sized = finding.mismatch && finding.mismatch->yardsticks > 0;
  return sized ? finding.mismatch->yardsticks : std::numeric_limits<double>::infinity();
}

bool IsBeyondRounding(const std::optional<Finding>& finding) {
  return finding && finding->severity == Finding::Severity::kFail &&
         finding->rounding == Finding::Rounding::kUnspecified;
}

// Wrong from its first answer on, and in another way each time, as unwritten memory makes it.
bool IsErratic(Examiner& examiner, const Probe& plain, const Reply& answer) {
  const std::optional<Comparison>& first = examiner.first_answer();
  if (!first || !IsBeyondRounding(first->finding)) return false;
  const Reply again = examiner.RunCandidate(plain, answer);
  return again.ok() && !SameOutputs(answer, again);
}

}  // namespace

bool IsFarWorse(const Comparison& tried, const Comparison& control) {
  if (!tried.finding || tried.finding->severity != Finding::Severity::kFail) return false;
  if (!control.finding) return control.counts;
  // Garbage is as likely to be NaN as to be anything else.
  if (IsBeyondRounding(control.finding) && std::isinf(SizeOf(*tried.finding))) return false;
  return SizeOf(*tried.finding) > kFarWorse * SizeOf(*control.finding);
}

Rule WhereDefined(Rule rule) {
  return [rule = std::move(rule)](Examiner& examiner, const Probe& probe) {
    const Reply reference = examiner.oracle().RunReference(probe.Plain());
    const auto is_undefined = [&](const Output& output) {
      const at::Tensor& values = output.value;
      return IsVariable(values) && Any(probe.finite ? ~values.isfinite() : values.isnan());
    };
    if (!reference.ok() || std::ranges::any_of(reference.outputs, is_undefined)) return Ruling{};
    examiner.oracle().Remember(probe.Plain(), reference);
    return rule(examiner, probe);
  };
}

Ruling RuleOnCircumstances(Examiner& examiner, const Probe& probe, Finding::Kind kind,
                           const std::string& lead, const Corroboration& corroborate) {
  // A wrong dtype is for the gates to report, and would hide the values.
  const Examination tried = examiner.Examine(probe, Aspect::kValues);
  Ruling ruling{.reply = tried.reply, .counts = tried.comparison.counts, .as_run = probe};
  if (!tried.comparison.finding) return ruling;

  const Examination control = examiner.Examine(probe.Plain(), Aspect::kValues);
  if (!control.reply.ok()) return {.reply = control.reply, .as_run = probe.Plain()};
  if (!IsFarWorse(tried.comparison, control.comparison) && !(corroborate && corroborate(tried))) {
    ruling.counts = SameOutputs(tried.reply, control.reply);
    return ruling;
  }
  if (IsErratic(examiner, probe.Plain(), control.reply)) return {};
  Finding& finding = ruling.findings.emplace_back(*tried.comparison.finding);
  finding.kind = kind;
  finding.message.insert(0, lead + ", ");
  // The size of the error is no reason to name a rounding, unless the candidate asked for one.
  if (finding.rounding == Finding::Rounding::kTenBits)
    finding.rounding = Finding::Rounding::kUnspecified;
  return ruling;
}

}  // namespace assay::verify
