#include "verdict/rates/side.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <set>

#include "verdict/policy.h"
#include "verdict/policy_text.h"
#include "verdict/rates/statistics.h"

namespace assay {
namespace {

// Under fail_fast a failure ends the audit with an inconclusive halt. Otherwise few do.
void CountEarlyEnd(const v1::Verdict& verdict, Share& ended_early) {
  const v1::Outcome halt = verdict.halt().outcome();
  if (verdict.outcome() != v1::OUTCOME_FAIL || halt == v1::OUTCOME_FAIL) return;
  const v1::Finding* deciding = DecidingFinding(verdict).finding;
  if (deciding != nullptr && deciding->kind() != v1::Finding::KIND_TIMEOUT)
    ended_early.Add(halt == v1::OUTCOME_INCONCLUSIVE);
}

bool Binds(const v1::Verdict& verdict, const v1::Check& check) {
  if (check.findings().empty() || !verdict.has_policy())
    return check.status() == v1::Check::STATUS_FAIL;
  return std::ranges::any_of(check.findings(), [&](const auto& finding) {
    return Weigh(verdict.policy(), check, finding) == v1::OUTCOME_FAIL;
  });
}

std::string PolicyOf(const v1::Verdict& verdict) {
  if (!verdict.has_policy()) return "";
  v1::Policy policy = verdict.policy();
  std::sort(policy.mutable_waive()->begin(), policy.mutable_waive()->end());
  return DescribePolicy(policy);
}

std::string PrecisionOf(const v1::Verdict& verdict) {
  return verdict.precision().empty() ? "the task's own" : verdict.precision();
}

std::string FailFastOf(const Side& side) {
  if (!side.fail_fast) return "";
  return *side.fail_fast ? "on" : "off";
}

std::array<std::pair<const char*, std::string>, 9> SetUpOf(const v1::Verdict& verdict) {
  const v1::Environment& environment = verdict.environment();
  return {{{"verifier", environment.verifier()},
           {"verifier's build", environment.build()},
           {"device", verdict.device()},
           {"driver", environment.driver()},
           {"PyTorch", environment.torch()},
           {"Triton", environment.triton()},
           {"nvcc", environment.nvcc()},
           {"precision", PrecisionOf(verdict)},
           {"policy", PolicyOf(verdict)}}};
}

std::string ValuesOf(const Side& side, const char* aspect) {
  const auto found = side.set_up.find(aspect);
  return found == side.set_up.end() ? "" : fmt::to_string(fmt::join(found->second, " and "));
}

// Findings are most of a verdict's size. FailedChecks and ReasonOf say the same without them.
v1::Verdict Slimmed(const v1::Verdict& whole) {
  v1::Verdict slim;
  slim.set_id(whole.id());
  slim.set_task(whole.task());
  slim.set_outcome(whole.outcome());
  slim.set_reason(ReasonOf(whole));
  slim.set_device(whole.device());
  slim.set_reference_sha256(whole.reference_sha256());
  slim.set_candidate_sha256(whole.candidate_sha256());
  if (whole.has_timing()) *slim.mutable_timing() = whole.timing();
  for (const std::string& id : FailedChecks(whole)) {
    v1::Check& check = *slim.add_checks();
    check.set_id(id);
    check.set_status(v1::Check::STATUS_FAIL);
  }
  return slim;
}

}  // namespace

void Side::Add(int64_t position, const v1::Verdict& verdict) {
  if (verdicts.size() == 0) labels_of_all = {verdict.labels().begin(), verdict.labels().end()};
  std::erase_if(labels_of_all, [&](const auto& label) {
    const auto found = verdict.labels().find(label.first);
    return found == verdict.labels().end() || found->second != label.second;
  });
  verdicts.Put(position, Slimmed(verdict));
  ++outcomes[verdict.outcome()];
  cancelled += verdict.cancelled() ? 1 : 0;
  has_checks |= !verdict.checks().empty();
  for (const auto& [aspect, value] : SetUpOf(verdict)) {
    if (!value.empty()) set_up[aspect].insert(value);
  }
  CountEarlyEnd(verdict, ended_early);
}

void Side::InferSettings() {
  labels = labels_of_all;
  if (ended_early.of > 0) fail_fast = ended_early.count * 2 > ended_early.of;
}

bool IsDecided(const v1::Verdict& verdict) {
  return verdict.outcome() == v1::OUTCOME_PASS || verdict.outcome() == v1::OUTCOME_FAIL;
}

int64_t CountDecided(const Side& side) {
  return side.outcomes.at(v1::OUTCOME_PASS) + side.outcomes.at(v1::OUTCOME_FAIL);
}

bool HasOnlyErrors(const Side& side) {
  return side.outcomes.at(v1::OUTCOME_ERROR) == side.verdicts.size();
}

std::vector<std::string> FailedChecks(const v1::Verdict& verdict) {
  if (verdict.outcome() != v1::OUTCOME_FAIL || (verdict.checks().empty() && !verdict.has_halt()))
    return {};
  std::vector<std::string> failed;
  std::vector<std::string> refused;
  for (const v1::Check& check : verdict.checks()) {
    if (Binds(verdict, check)) failed.push_back(check.id());
    if (check.status() == v1::Check::STATUS_REFUSED) refused.push_back(check.id());
  }
  if (!failed.empty()) return failed;
  // A trimmed line does not say that its policy was strict.
  if (!refused.empty() && !verdict.has_halt()) return refused;
  return {kHalt};
}

std::string ReasonOf(const v1::Verdict& verdict) {
  if (!verdict.reason().empty()) return verdict.reason();
  const std::vector<std::string> failed = FailedChecks(verdict);
  for (const v1::Check& check : verdict.checks()) {
    if (!failed.empty() && check.id() == failed.front()) return check.message();
  }
  return verdict.halt().message();
}

bool DiffersInText(const std::string& one_sha256, const std::string& other_sha256) {
  return !one_sha256.empty() && !other_sha256.empty() && one_sha256 != other_sha256;
}

std::vector<Difference> DifferencesInSetUp(const Side& before, const Side& after) {
  std::vector<Difference> differences;
  const auto note = [&](const char* what, const std::string& then, const std::string& now) {
    if (!then.empty() && !now.empty() && then != now) differences.push_back({what, then, now});
  };
  for (const auto& [aspect, unused] : SetUpOf({})) {
    // Another version is another build.
    if (std::string_view(aspect) == "verifier's build" && !differences.empty()) continue;
    note(aspect, ValuesOf(before, aspect), ValuesOf(after, aspect));
  }
  note("fail_fast", FailFastOf(before), FailFastOf(after));
  return differences;
}

std::vector<std::string> WarningsAbout(const Side& side, const char* name) {
  std::vector<std::string> warnings;
  if (side.missing > 0) {
    warnings.push_back(fmt::format(
        "{} of {} in the {} results are missing, as the audit or its file was cut short. If the "
        "lines were left out on purpose, remove the field part_of from the rest.",
        side.missing, side.missing + side.verdicts.size(), name));
  }
  const auto add = [&](int64_t count, const char* why) {
    if (count <= 0) return;
    warnings.push_back(fmt::format("{} of {} in the {} results went unjudged, as {}.", count,
                                   side.verdicts.size(), name, why));
  };
  add(side.cancelled, "the batch was cancelled");
  add(side.outcomes.at(v1::OUTCOME_ERROR) - side.cancelled, "the service failed");
  return warnings;
}

}  // namespace assay
