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
std::optional<bool> SeemsToFailFast(const std::vector<v1::Verdict>& verdicts) {
  Share ended_early;
  for (const v1::Verdict& verdict : verdicts) {
    const v1::Outcome halt = verdict.halt().outcome();
    const v1::Finding* deciding = DecidingFinding(verdict).finding;
    if (verdict.outcome() == v1::OUTCOME_FAIL && halt != v1::OUTCOME_FAIL && deciding != nullptr &&
        deciding->kind() != v1::Finding::KIND_TIMEOUT)
      ended_early.Add(halt == v1::OUTCOME_INCONCLUSIVE);
  }
  if (ended_early.of == 0) return std::nullopt;
  return ended_early.count * 2 > ended_early.of;
}

bool Binds(const v1::Verdict& verdict, const v1::Check& check) {
  if (check.findings().empty() || !verdict.has_policy())
    return check.status() == v1::Check::STATUS_FAIL;
  return std::ranges::any_of(check.findings(), [&](const auto& finding) {
    return Weigh(verdict.policy(), check, finding) == v1::OUTCOME_FAIL;
  });
}

using Aspect = std::string (*)(const v1::Verdict&);

std::string ValuesOf(const Side& side, Aspect aspect) {
  std::set<std::string> values;
  for (const v1::Verdict& verdict : side.verdicts) values.insert(aspect(verdict));
  values.erase("");
  return fmt::format("{}", fmt::join(values, " and "));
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

}  // namespace

Side SideOfFile(std::string path, std::vector<v1::Verdict> verdicts) {
  Side side{.origin = std::move(path), .fail_fast = SeemsToFailFast(verdicts)};
  if (!verdicts.empty()) side.labels = {verdicts[0].labels().begin(), verdicts[0].labels().end()};
  // A file may join several batches.
  for (const v1::Verdict& verdict : verdicts) {
    std::erase_if(side.labels, [&](const auto& label) {
      const auto found = verdict.labels().find(label.first);
      return found == verdict.labels().end() || found->second != label.second;
    });
  }
  side.verdicts = std::move(verdicts);
  return side;
}

bool IsDecided(const v1::Verdict& verdict) {
  return verdict.outcome() == v1::OUTCOME_PASS || verdict.outcome() == v1::OUTCOME_FAIL;
}

bool HasOnlyErrors(const Side& side) {
  return CountOutcomes(side).at(v1::OUTCOME_ERROR) == std::ssize(side.verdicts);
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

std::map<v1::Outcome, int64_t> CountOutcomes(const Side& side) {
  std::map<v1::Outcome, int64_t> counts;
  for (int outcome = v1::OUTCOME_PASS; outcome <= v1::Outcome_MAX; ++outcome)
    counts[static_cast<v1::Outcome>(outcome)] = 0;
  for (const v1::Verdict& verdict : side.verdicts) ++counts[verdict.outcome()];
  return counts;
}

std::vector<Difference> DifferencesInSetUp(const Side& before, const Side& after) {
  std::vector<Difference> differences;
  const auto note = [&](const char* what, const std::string& then, const std::string& now) {
    if (!then.empty() && !now.empty() && then != now) differences.push_back({what, then, now});
  };
  const auto compare = [&](const char* what, Aspect aspect) {
    note(what, ValuesOf(before, aspect), ValuesOf(after, aspect));
  };
  compare("verifier", [](const v1::Verdict& one) { return one.environment().verifier(); });
  if (differences.empty())
    compare("verifier's build", [](const v1::Verdict& one) { return one.environment().build(); });
  compare("device", [](const v1::Verdict& one) { return one.device(); });
  compare("driver", [](const v1::Verdict& one) { return one.environment().driver(); });
  compare("PyTorch", [](const v1::Verdict& one) { return one.environment().torch(); });
  compare("Triton", [](const v1::Verdict& one) { return one.environment().triton(); });
  compare("nvcc", [](const v1::Verdict& one) { return one.environment().nvcc(); });
  compare("precision", PrecisionOf);
  compare("policy", PolicyOf);
  note("fail_fast", FailFastOf(before), FailFastOf(after));
  return differences;
}

std::vector<std::string> WarningsAbout(const Side& side, const char* name) {
  int64_t cancelled = 0;
  int64_t errors = 0;
  for (const v1::Verdict& verdict : side.verdicts) {
    if (verdict.outcome() == v1::OUTCOME_ERROR) ++(verdict.cancelled() ? cancelled : errors);
  }
  std::vector<std::string> warnings;
  if (side.missing > 0) {
    warnings.push_back(fmt::format(
        "{} of {} in the {} results are missing, as the audit or its file was cut short. If the "
        "lines were left out on purpose, remove the field part_of from the rest.",
        side.missing, side.missing + std::ssize(side.verdicts), name));
  }
  const auto add = [&](int64_t count, const char* why) {
    if (count == 0) return;
    warnings.push_back(fmt::format("{} of {} in the {} results went unjudged, as {}.", count,
                                   side.verdicts.size(), name, why));
  };
  add(cancelled, "the batch was cancelled");
  add(errors, "the service failed");
  return warnings;
}

}  // namespace assay
