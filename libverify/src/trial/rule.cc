#include "trial/rule.h"

namespace assay::verify {
namespace {

using Kind = Finding::Kind;
using Severity = Finding::Severity;

std::string RoundingNote(Finding::Rounding rounding) {
  switch (rounding) {
    case Finding::Rounding::kTf32:
      return "; the error fits TF32, which the candidate uses";
    case Finding::Rounding::kFp16:
      return "; every value was rounded to fp16";
    case Finding::Rounding::kBf16:
      return "; every value was rounded to bf16";
    case Finding::Rounding::kTenBits:
      return "; the error is no more than TF32 or fp16 rounding would give";
    case Finding::Rounding::kUnspecified:
      break;
  }
  return "";
}

}  // namespace

Ruling AsRuling(Examination examination) {
  Ruling ruling{.reply = std::move(examination.reply), .counts = examination.comparison.counts};
  if (examination.comparison.finding) ruling.findings.push_back(*examination.comparison.finding);
  return ruling;
}

Rule ErrorRule(Aspect aspect) {
  return [aspect](Examiner& examiner, const Probe& probe) {
    return AsRuling(examiner.Examine(probe, aspect));
  };
}

Ruling RuleOnGrossErrors(Examiner& examiner, const Probe& probe) {
  constexpr double kGrossError = 1.0 / 16;
  Examination examination = examiner.Examine(probe, Aspect::kValues);
  std::optional<Finding>& finding = examination.comparison.finding;
  const double yardsticks = finding && finding->mismatch ? finding->mismatch->yardsticks : 0;
  if (yardsticks > 0 && yardsticks * FormatOf(examiner.oracle().dtype()).epsilon < kGrossError)
    finding.reset();
  return AsRuling(std::move(examination));
}

Finding FindingForFault(const Probe& probe, const Reply& reply) {
  const Severity clean = probe.beyond_declared ? Severity::kRefused : Severity::kFail;
  Finding finding{
      .message = reply.error, .probe = probe.Record(), .last_output = reply.last_output};
  finding.probe.tuning = reply.tuning;
  const auto as = [&finding](Severity severity, Kind kind, const char* lead) {
    finding.severity = severity;
    finding.kind = kind;
    finding.message.insert(0, lead);
    return finding;
  };
  switch (reply.fault) {
    case Fault::kRaised:
      return as(clean, Kind::kException, "raised ");
    case Fault::kNotImplemented:
      return as(probe.optional ? Severity::kRefused : clean, Kind::kException, "raised ");
    case Fault::kOutOfResources:
      return as(clean, Kind::kResources, "raised ");
    case Fault::kOutOfMemory:
      return as(Severity::kInconclusive, Kind::kUndecided, "the device ran out of memory: ");
    case Fault::kUnsupported:
      return as(Severity::kInconclusive, Kind::kUndecided, "cannot run here: ");
    case Fault::kCrashed:
      return as(Severity::kFail, Kind::kCrash, "crashed: ");
    case Fault::kTimedOut:
      return as(Severity::kFail, Kind::kTimeout, "timed out: ");
    case Fault::kNone:
      break;
  }
  throw std::logic_error("a call that succeeded has no fault to report");
}

std::vector<Finding> FindingsOf(const Ruling& ruling, const Probe& probe) {
  const Probe& as_run = ruling.as_run ? *ruling.as_run : probe;
  if (!ruling.reply.ok()) return {FindingForFault(as_run, ruling.reply)};
  std::vector<Finding> findings = ruling.findings;
  for (Finding& finding : findings) {
    finding.probe = as_run.Record();
    finding.probe.tuning = ruling.reply.tuning;
    finding.tolerance_free = IsToleranceFree(finding);
    finding.message += RoundingNote(finding.rounding);
  }
  return findings;
}

}  // namespace assay::verify
