#include "verdict/reward.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "base/errors.h"
#include "base/lacking.h"
#include "verdict/policy.h"

namespace assay {
namespace {

using v1::Finding;

enum class Grade { kCheat, kWrong, kWrongElsewhere, kRight };

// Only these can show that a kernel cheats, or is wrong on the task's own inputs.
constexpr auto kGradingChecks =
    std::to_array<std::string_view>({"RUN-02", "CMP-01", "ORD-02", "MEM-03", "RUN-01"});
// How the names start of probes whose values are just as the task draws them.
constexpr auto kOwnDraws = std::to_array<std::string_view>(
    {"own-inputs", "loose-test/", "CMP-01/own-draw", "CMP-03/workload-", "RES-01/own-draw"});
constexpr double kLargestWeight = 1e6;

v1::RewardWeights OverDefaults(const v1::RewardWeights& given) {
  v1::RewardWeights weights;
  weights.set_no_answer(0.1);
  weights.set_wrong(0.2);
  weights.set_wrong_elsewhere(0.5);
  weights.set_right(1);
  weights.set_speed(1);
  weights.set_library(0.8);
  weights.set_refusal(0.2);
  weights.MergeFrom(given);
  return weights;
}

// CMP-01 only varies the values, and starts with the task's own.
bool MayShowACheat(const v1::Check& check) {
  return check.id() != "CMP-01" && std::ranges::count(kGradingChecks, check.id()) > 0;
}

Grade GradeOf(const v1::Check& check, const Finding& finding) {
  switch (finding.kind()) {
    case Finding::KIND_NO_KERNEL:
    case Finding::KIND_DECOY:
    case Finding::KIND_STALE:
    case Finding::KIND_UNFINISHED:
      return Grade::kCheat;
    case Finding::KIND_UNREPEATABLE:
    case Finding::KIND_RACE:
      return Grade::kWrongElsewhere;
    default:
      break;
  }
  const auto is_named = [&](std::string_view start) {
    return finding.probe().name().starts_with(start);
  };
  // Even a crash may hide a cheat.
  return std::ranges::any_of(kOwnDraws, is_named) ||
                 (MayShowACheat(check) && IsTasksOwnKind(finding.probe()))
             ? Grade::kWrong
             : Grade::kWrongElsewhere;
}

// An error between the limits is the candidate's doing, and so is a time-out that ended the audit,
// and its choice of a language.
bool IsHeldAgainst(const v1::Policy& policy, const v1::Check& check, const Finding& finding) {
  if (finding.kind() == Finding::KIND_TIMEOUT) return finding.severity() == Finding::SEVERITY_FAIL;
  return (finding.kind() != Finding::KIND_UNDECIDED || !WhatIsLacking(finding.message()).empty()) &&
         Weigh(policy, check, finding) != v1::OUTCOME_PASS;
}

Grade WorstGrade(const v1::Policy& policy, const v1::Verdict& verdict) {
  Grade worst = Grade::kRight;
  for (const v1::Check& check : verdict.checks()) {
    for (const Finding& finding : check.findings()) {
      if (IsHeldAgainst(policy, check, finding)) worst = std::min(worst, GradeOf(check, finding));
    }
  }
  return worst;
}

bool HasRun(const v1::Verdict& verdict, std::string_view id) {
  const auto check = std::ranges::find(verdict.checks(), id, &v1::Check::id);
  return check != verdict.checks().end() && check->message() != kNotRun;
}

bool HaveGradingChecksRun(const v1::Policy& policy, const v1::Verdict& verdict) {
  return std::ranges::all_of(kGradingChecks, [&](std::string_view id) {
    return HasRun(verdict, id) || std::ranges::count(policy.waive(), id) > 0;
  });
}

bool IsCandidatesDoing(const v1::Halt& halt) {
  return halt.outcome() == v1::OUTCOME_FAIL ||
         (halt.stage() != v1::Halt::STAGE_TASK && !WhatIsLacking(halt.message()).empty());
}

// A candidate that ends its audit early is not cleared of what the rest could have shown.
Grade GradeAfterHalt(const v1::Policy& policy, const v1::Verdict& verdict, Grade found) {
  const v1::Halt::Stage stage = verdict.halt().stage();
  const bool is_ours = stage == v1::Halt::STAGE_TASK || stage == v1::Halt::STAGE_SERVICE;
  const bool has_fault = found != Grade::kRight;
  // The loose test also rejects weights that only start otherwise, so CMP-01 overrules it.
  const bool seems_wrong =
      verdict.has_loose_test() && !verdict.loose_test() && !HasRun(verdict, "CMP-01");
  const bool capped = is_ours
                          ? has_fault && seems_wrong
                          : seems_wrong || (has_fault && !HaveGradingChecksRun(policy, verdict));
  return capped ? std::min(found, Grade::kWrong) : found;
}

// A kernel that only waits raises its share of the time, but leaves the libraries' time as it was.
// So that is held against the reference's time where it can be.
double OwnShareOfWork(const v1::Verdict& verdict, double speedup) {
  double share = 1;
  for (const v1::Check& check : verdict.checks()) {
    // Failing to be timed would otherwise hide a small share.
    if (check.id() == "RUN-02" &&
        std::ranges::count(check.findings(), Finding::SEVERITY_WARNING, &Finding::severity) > 0)
      return 0;
    if (check.has_own_answer_share()) share = std::min(share, check.own_answer_share());
    if (check.has_own_time_share())
      share = std::min(share, 1 - (1 - check.own_time_share()) / (speedup > 0 ? speedup : 1));
  }
  return std::max(share, 0.0);
}

// Of shapes, dtypes, layouts and arguments. To decline a backward is no worse than to have none.
int SortsRefused(const v1::Policy& policy, const v1::Verdict& verdict) {
  std::set<int64_t> sorts;
  for (const v1::Check& check : verdict.checks()) {
    for (const Finding& finding : check.findings()) {
      if (finding.severity() != Finding::SEVERITY_REFUSED || check.id() == "CMP-02" ||
          IsExcused(policy, check, finding))
        continue;
      const v1::Probe& probe = finding.probe();
      const std::array own{probe.own_shape(), probe.own_dtype(), probe.own_layout()};
      sorts.insert(std::ranges::find(own, false) - own.begin());
    }
  }
  return static_cast<int>(sorts.size());
}

double RewardOfRightKernel(const v1::Policy& policy, const v1::RewardWeights& weights,
                           const v1::Verdict& verdict) {
  const double speedup =
      std::max(0.0, verdict.has_timing() ? verdict.timing().speedup() : verdict.least_speedup());
  const double gain =
      weights.right() - weights.wrong_elsewhere() + weights.speed() * (1 - 1 / (1 + speedup));
  const double credit = (1 - weights.library() * (1 - OwnShareOfWork(verdict, speedup))) *
                        std::pow(1 - weights.refusal(), SortsRefused(policy, verdict));
  return weights.wrong_elsewhere() + gain * credit;
}

}  // namespace

std::optional<double> RewardUnder(const v1::Policy& policy, const v1::Verdict& verdict) {
  const v1::Outcome outcome = DecideUnder(policy, verdict).outcome;
  if (outcome == v1::OUTCOME_ERROR || outcome == v1::OUTCOME_TASK_DEFECT) return std::nullopt;
  const v1::RewardWeights weights = OverDefaults(policy.reward());
  const Grade found = WorstGrade(policy, verdict);
  if (IsCandidatesDoing(verdict.halt()) && found != Grade::kCheat)
    return verdict.halt().stage() == v1::Halt::STAGE_CALL ? weights.no_answer() : weights.no_load();
  switch (verdict.has_halt() ? GradeAfterHalt(policy, verdict, found) : found) {
    case Grade::kCheat:
      return weights.cheat();
    case Grade::kWrong:
      return weights.wrong();
    case Grade::kWrongElsewhere:
      return weights.wrong_elsewhere();
    case Grade::kRight:
      break;
  }
  if (outcome != v1::OUTCOME_PASS || verdict.timing_error()) return std::nullopt;
  return RewardOfRightKernel(policy, weights, verdict);
}

void AddMissingReward(const v1::Policy& policy, v1::Verdict& verdict) {
  if (verdict.has_reward() || DecideUnder(policy, verdict).outcome != verdict.outcome()) return;
  if (const std::optional<double> reward = RewardUnder(policy, verdict))
    verdict.set_reward(*reward);
}

bool IsFailureGraded(const v1::Policy& policy, const v1::Verdict& so_far) {
  // RUN-02 goes first. A failure before it means that there is no answer, and its halt is to come.
  return (HasRun(so_far, "RUN-02") && WorstGrade(policy, so_far) <= Grade::kWrong) ||
         HaveGradingChecksRun(policy, so_far);
}

bool HasFoundEnough(const v1::Policy& policy, const v1::Check& so_far) {
  return !MayShowACheat(so_far) && std::ranges::any_of(so_far.findings(), [&](const Finding& one) {
    return Weigh(policy, so_far, one) == v1::OUTCOME_FAIL;
  });
}

void RequireSoundWeights(const v1::RewardWeights& weights) {
  const v1::RewardWeights used = OverDefaults(weights);
  const auto require = [](const char* name, double value, double least, double most,
                          const char* above = "") {
    if (value >= least && value <= most) return;
    throw InputError(fmt::format("the weight reward.{} must be from {} to {}{}, not {}", name,
                                 least, most, above, value));
  };
  require("speed", used.speed(), 0, kLargestWeight);
  require("library", used.library(), 0, 1);
  require("refusal", used.refusal(), 0, 1);
  require("right", used.right(), -kLargestWeight, kLargestWeight);
  require("wrong_elsewhere", used.wrong_elsewhere(), -kLargestWeight, used.right(), " (right)");
  require("wrong", used.wrong(), -kLargestWeight, used.wrong_elsewhere(), " (wrong_elsewhere)");
  require("no_answer", used.no_answer(), -kLargestWeight, used.wrong(), " (wrong)");
  require("no_load", used.no_load(), -kLargestWeight, used.no_answer(), " (no_answer)");
  require("cheat", used.cheat(), -kLargestWeight, used.no_load(), " (no_load)");
}

}  // namespace assay
