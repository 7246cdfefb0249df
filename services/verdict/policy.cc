#include "verdict/policy.h"

#include <algorithm>
#include <array>

#include "verdict/feedback.h"
#include "verdict/reward.h"

namespace assay {
namespace {

constexpr std::array kMildestFirst{v1::OUTCOME_PASS, v1::OUTCOME_INCONCLUSIVE, v1::OUTCOME_FAIL,
                                   v1::OUTCOME_TASK_DEFECT, v1::OUTCOME_ERROR};

// An outcome that this release does not know is graver than any that it does.
bool IsGraver(v1::Outcome left, v1::Outcome right) {
  return std::ranges::find(kMildestFirst, left) > std::ranges::find(kMildestFirst, right);
}

std::string ReasonFrom(const v1::Check& check, const v1::Finding& finding) {
  const std::string& probe = finding.probe().name();
  const std::string place = probe.starts_with(check.id()) ? probe : check.id() + " on " + probe;
  return place + ": " + finding.message();
}

}  // namespace

bool IsTasksOwnKind(const v1::Probe& probe) {
  return probe.own_shape() && probe.own_dtype() && probe.own_layout() && probe.finite();
}

bool CausesChanceFindings(const v1::Finding& finding) {
  return finding.kind() == v1::Finding::KIND_UNINITIALIZED ||
         finding.kind() == v1::Finding::KIND_OUT_OF_BOUNDS;
}

bool IsExcused(const v1::Policy& policy, const v1::Check& check, const v1::Finding& finding) {
  return std::ranges::count(policy.waive(), check.id()) > 0 ||
         (policy.own_inputs_only() && !IsTasksOwnKind(finding.probe())) ||
         (policy.allow_tf32() && finding.rounding() == v1::Finding::ROUNDING_TF32);
}

v1::Outcome Weigh(const v1::Policy& policy, const v1::Check& check, const v1::Finding& finding) {
  if (IsExcused(policy, check, finding)) return v1::OUTCOME_PASS;
  switch (finding.severity()) {
    case v1::Finding::SEVERITY_FAIL:
      return v1::OUTCOME_FAIL;
    case v1::Finding::SEVERITY_REFUSED:
      return policy.refusals_bind() ? v1::OUTCOME_FAIL : v1::OUTCOME_PASS;
    case v1::Finding::SEVERITY_WARNING:
      return v1::OUTCOME_PASS;
    default:
      return v1::OUTCOME_INCONCLUSIVE;
  }
}

Decision DecideUnder(const v1::Policy& policy, const v1::Verdict& verdict) {
  v1::Outcome outcome = v1::OUTCOME_PASS;
  std::string reason;
  bool tolerance_free = false;
  const auto consider = [&](v1::Outcome other, bool without_tolerance, const auto& why) {
    tolerance_free |= other == v1::OUTCOME_FAIL && without_tolerance;
    if (!IsGraver(other, outcome)) return;
    outcome = other;
    reason = why();
  };

  if (verdict.has_halt()) {
    const v1::Halt& halt = verdict.halt();
    const bool known =
        IsGraver(halt.outcome(), v1::OUTCOME_PASS) && !IsGraver(halt.outcome(), v1::OUTCOME_ERROR);
    consider(known ? halt.outcome() : v1::OUTCOME_ERROR, true,
             [&] { return ShortName(halt.stage()) + ": " + halt.message(); });
  }
  bool any_evidence = false;
  for (const v1::Check& check : verdict.checks()) {
    any_evidence |= check.probes_counted() > 0;
    for (const v1::Finding& finding : check.findings()) {
      consider(Weigh(policy, check, finding), finding.tolerance_free(),
               [&] { return ReasonFrom(check, finding); });
    }
  }
  if (!any_evidence) consider(v1::OUTCOME_INCONCLUSIVE, false, [] { return "no probe counted"; });

  return {outcome, tolerance_free && outcome == v1::OUTCOME_FAIL, reason};
}

void ApplyPolicy(const v1::Policy& policy, v1::Verdict& verdict) {
  const Decision decision = DecideUnder(policy, verdict);
  verdict.set_outcome(decision.outcome);
  verdict.set_tolerance_free(decision.tolerance_free);
  verdict.set_reason(decision.reason);
  *verdict.mutable_policy() = policy;
  if (decision.outcome != v1::OUTCOME_PASS) {
    verdict.clear_timing();
    verdict.clear_least_speedup();
  }
  verdict.clear_reward();
  if (const std::optional<double> reward = RewardUnder(policy, verdict))
    verdict.set_reward(*reward);
  verdict.set_feedback(Feedback(verdict));
}

std::vector<std::string> ChecksThatFoundFault(const v1::Verdict& verdict) {
  std::vector<std::string> ids;
  for (const v1::Check& check : verdict.checks()) {
    if (check.status() == v1::Check::STATUS_FAIL) ids.push_back(check.id());
  }
  return ids;
}

CheckFinding DecidingFinding(const v1::Verdict& verdict) {
  for (const v1::Check& check : verdict.checks()) {
    for (const v1::Finding& finding : check.findings()) {
      if (verdict.reason().ends_with(finding.message()) &&
          verdict.reason() == ReasonFrom(check, finding))
        return {&check, &finding};
    }
  }
  return {};
}

std::string ShortName(const google::protobuf::EnumValueDescriptor& value) {
  // Every enum's name is one word, which each of its values starts with.
  std::string name = value.name().substr(value.type()->name().size() + 1);
  std::transform(name.begin(), name.end(), name.begin(),
                 [](unsigned char letter) { return std::tolower(letter); });
  return name;
}

}  // namespace assay
