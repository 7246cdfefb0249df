// What a reader of a comparison should know of its sides.
#include "verdict/rates/side.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <set>

#include "verdict/policy_text.h"

namespace assay {
namespace {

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
