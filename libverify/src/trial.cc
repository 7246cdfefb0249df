#include "trial.h"

namespace assay::verify {
namespace {

using Kind = Finding::Kind;
using Severity = Finding::Severity;

// Unwinds a gate whose candidate is gone.
struct CandidateGone {};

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
    case Finding::Rounding::kNone:
      break;
  }
  return "";
}

Check::Status StatusFor(Finding::Severity gravest) {
  switch (gravest) {
    case Finding::Severity::kFail:
      return Check::Status::kFail;
    case Finding::Severity::kInconclusive:
      return Check::Status::kInconclusive;
    case Finding::Severity::kRefused:
      return Check::Status::kRefused;
    case Finding::Severity::kWarning:
      break;
  }
  return Check::Status::kPass;
}

}  // namespace

Finding FindingForFault(const Probe& probe, const Reply& reply) {
  const Severity clean = probe.MayBeRefused() ? Severity::kRefused : Severity::kFail;
  Finding finding{.message = reply.error, .last_output = reply.last_output};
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

Trial::Trial(std::string id, Examiner& examiner)
    : examiner_(examiner), check_{.id = std::move(id)} {}

Check Trial::Run(const std::function<void(Trial&)>& gate) {
  try {
    gate(*this);
  } catch (const CandidateGone&) {
    // AddFault has recorded why.
  }
  Conclude();
  return check_;
}

Probe Trial::Draw(const std::string& name) { return oracle().Draw(check_.id + "/" + name); }

std::optional<Probe> Trial::InDtype(const Probe& probe, at::ScalarType dtype) {
  if (dtype == oracle().dtype()) return probe;
  if (dtype != at::kBFloat16 || !options().emulated) return WithDtype(probe, dtype);
  Skip();
  return std::nullopt;
}

bool Trial::Judge(const Probe& probe, Aspect aspect) {
  const Examination examination = examiner_.Examine(probe, aspect);
  if (!examination.reply.ok()) {
    AddFault(probe, examination.reply);
    return true;
  }
  const Comparison& comparison = examination.comparison;
  comparison.counts ? Count() : Skip();
  if (comparison.finding) {
    ProbeRecord record = probe.Record();
    record.tuning = examination.reply.tuning;
    Add(record, *comparison.finding);
  }
  return comparison.counts;
}

bool Trial::Passes(const Probe& probe) {
  const auto [reply, comparison] = examiner_.Examine(probe);
  if (reply.fatal()) AddFault(probe, reply);
  return comparison.counts && !comparison.finding;
}

std::optional<Reply> Trial::RunCandidate(const Probe& probe, const Reply& reference) {
  Reply reply = examiner_.RunCandidate(probe, reference);
  if (reply.ok()) return reply;
  AddFault(probe, reply);
  return std::nullopt;
}

void Trial::AddFault(const Probe& probe, const Reply& reply) {
  Count();
  ProbeRecord record = probe.Record();
  record.tuning = reply.tuning;
  const Finding finding = FindingForFault(probe, reply);
  Add(record, finding);
  if (reply.fault == Fault::kTimedOut) {
    // Under a policy that excuses the finding, the checks that never ran still prevent a pass.
    halt_ = Halt{Halt::Outcome::kInconclusive, reply.stage, finding.message, reply.last_output};
  }
  if (reply.fatal()) throw CandidateGone{};
}

void Trial::Add(const ProbeRecord& probe, Finding finding) {
  finding.probe = probe;
  finding.message += RoundingNote(finding.rounding);
  check_.findings.push_back(std::move(finding));
}

void Trial::Conclude() {
  const auto gravest = std::max_element(
      check_.findings.begin(), check_.findings.end(),
      [](const Finding& left, const Finding& right) { return left.severity < right.severity; });
  if (gravest != check_.findings.end()) {
    check_.status = StatusFor(gravest->severity);
    const std::string& name = gravest->probe.name;
    const bool ours = name.starts_with(check_.id + "/");
    check_.message = name.substr(ours ? check_.id.size() + 1 : 0) + ": " + gravest->message;
  } else if (check_.probes_counted > 0) {
    check_.status = Check::Status::kPass;
    check_.message = c10::str(check_.probes_counted,
                              check_.probes_counted == 1 ? " probe" : " probes", " passed");
  } else {
    check_.status = Check::Status::kNotApplicable;
    check_.message = why_not_applicable_;
  }
}

}  // namespace assay::verify
