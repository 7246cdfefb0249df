#include "verdict/rates/statistics.h"

#include <algorithm>
#include <cmath>

#include "verdict/check_titles.h"
#include "verdict/policy.h"
#include "verdict/policy_text.h"

namespace assay {
namespace {

// The normal distribution's 97.5th percentile.
constexpr double kZ = 1.959963984540054;

void CountViolations(const v1::Verdict& verdict, v1::Policy policy, ByGroup<Violations>& groups) {
  const Decision contract = DecideUnder(policy, verdict);
  policy.set_refusals_bind(true);
  const Decision strict = DecideUnder(policy, verdict);
  const auto count = [&](Violations& violations) {
    violations.contract.Add(contract.outcome);
    violations.strict.Add(strict.outcome);
    violations.tolerance_free.Add(contract.tolerance_free);
  };
  count(groups.judged);
  if (verdict.loose_test()) count(groups.loose_accepted);
}

void CountChecks(const v1::Verdict& verdict, std::vector<CheckCounts>& checks) {
  for (const v1::Check& check : verdict.checks()) {
    auto counts = std::ranges::find(checks, check.id(), &CheckCounts::id);
    if (counts == checks.end()) counts = checks.insert(counts, {.id = check.id()});
    ++counts->statuses[check.status()];
    if (check.status() == v1::Check::STATUS_NOT_APPLICABLE) continue;
    const bool failed = check.status() == v1::Check::STATUS_FAIL;
    counts->failures.judged.Add(failed);
    if (verdict.loose_test()) counts->failures.loose_accepted.Add(failed);
  }
}

Split& SplitFor(const v1::Verdict& verdict, Statistics& statistics) {
  if (!verdict.has_loose_test()) return statistics.loose_not_tried;
  return verdict.loose_test() ? statistics.loose_accepted : statistics.loose_rejected;
}

}  // namespace

std::optional<double> Share::Value() const {
  if (of == 0) return std::nullopt;
  return static_cast<double>(count) / static_cast<double>(of);
}

std::optional<Interval> Share::Wilson() const {
  if (of == 0) return std::nullopt;
  const auto hits = static_cast<double>(count);
  const auto trials = static_cast<double>(of);
  const double centre = (hits + kZ * kZ / 2) / (trials + kZ * kZ);
  const double radius =
      kZ * std::sqrt(hits * (trials - hits) / trials + kZ * kZ / 4) / (trials + kZ * kZ);
  // Rounding must not move an end off 0 or 1.
  return Interval{count == 0 ? 0 : centre - radius, count == of ? 1 : centre + radius};
}

bool IsJudged(v1::Outcome outcome) {
  return outcome == v1::OUTCOME_PASS || outcome == v1::OUTCOME_FAIL ||
         outcome == v1::OUTCOME_INCONCLUSIVE;
}

std::map<v1::Outcome, int64_t> NoOutcomes() {
  std::map<v1::Outcome, int64_t> counts;
  for (int outcome = v1::OUTCOME_PASS; outcome <= v1::Outcome_MAX; ++outcome)
    counts[static_cast<v1::Outcome>(outcome)] = 0;
  return counts;
}

void Statistics::Add(const v1::Verdict& verdict) {
  ++outcomes[verdict.outcome()];
  if (!verdict.device().empty()) devices.insert(verdict.device());
  if (verdict.has_policy()) policies.insert(DescribePolicy(verdict.policy()));
  if (!IsJudged(verdict.outcome())) return;
  ++judged;
  v1::Policy gates_alone;
  for (const v1::Check& check : verdict.checks()) {
    if (IsIntegrityCheck(check.id())) gates_alone.add_waive(check.id());
  }
  CountViolations(verdict, {}, all_checks);
  CountViolations(verdict, gates_alone, twelve_gates);
  CountChecks(verdict, checks);
  SplitFor(verdict, *this).Add(verdict.outcome());
}

void Statistics::Close(const Results& results) {
  origin = results.Origin();
  kernels = results.total;
  without_verdict = results.CountMissing();
  shortfall = results.Shortfall();
}

}  // namespace assay
