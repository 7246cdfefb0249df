#include "verdict/views/replay_target.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "base/errors.h"
#include "verdict/policy.h"

namespace assay {
namespace {

constexpr size_t kMostProbesNamed = 8;
constexpr size_t kLongestScriptStem = 100;

// A refusal counts only under a policy that binds it.
std::vector<CheckFinding> FailingFindings(const v1::Verdict& verdict) {
  const v1::Finding* deciding =
      verdict.outcome() == v1::OUTCOME_FAIL ? DecidingFinding(verdict).finding : nullptr;
  const auto rank = [&](const CheckFinding& found) {
    const bool binds = Weigh(verdict.policy(), *found.check, *found.finding) == v1::OUTCOME_FAIL;
    return std::tuple(binds && CausesChanceFindings(*found.finding), found.finding == deciding,
                      binds);
  };
  std::vector<CheckFinding> failing;
  for (const v1::Check& check : verdict.checks()) {
    for (const v1::Finding& finding : check.findings()) {
      if (finding.severity() == v1::Finding::SEVERITY_FAIL ||
          rank({&check, &finding}) != std::tuple(false, false, false))
        failing.push_back({&check, &finding});
    }
  }
  std::ranges::stable_sort(failing, std::greater(), rank);
  return failing;
}

bool HaltedByItsOwnFault(const v1::Verdict& verdict) {
  return verdict.halt().outcome() == v1::OUTCOME_FAIL;
}

std::string WhyNoTarget(const v1::Verdict& verdict, const std::vector<CheckFinding>& failing,
                        const std::string& check, const std::string& probe) {
  if (failing.empty() && HaltedByItsOwnFault(verdict))
    return fmt::format("{:?} failed before any check, so leave out --check and --probe",
                       verdict.id());
  if (failing.empty()) {
    return fmt::format("{:?} has no failing finding to replay: its outcome is {}{}", verdict.id(),
                       ShortName(verdict.outcome()),
                       verdict.reason().empty() ? "" : " (" + verdict.reason() + ")");
  }
  // The checks that failed, or the probes of the one that was named.
  const bool check_failed = std::ranges::any_of(
      failing, [&](const CheckFinding& found) { return found.check->id() == check; });
  const bool by_probe = check_failed || check.empty();
  std::vector<std::string> names;
  for (const CheckFinding& found : failing) {
    if (check_failed && found.check->id() != check) continue;
    const std::string& name = by_probe ? found.finding->probe().name() : found.check->id();
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  }
  if (by_probe && names.size() > kMostProbesNamed) {
    names.resize(kMostProbesNamed);
    names.emplace_back("and more");
  }
  return fmt::format("{:?} did not fail {:?}; it failed {}", verdict.id(), by_probe ? probe : check,
                     fmt::join(names, ", "));
}

}  // namespace

ReplayTarget ChooseReplay(const v1::Verdict& verdict, const std::string& check,
                          const std::string& probe) {
  const std::vector<CheckFinding> failing = FailingFindings(verdict);
  for (const CheckFinding& found : failing) {
    const std::string& name = found.finding->probe().name();
    if (!check.empty() && check != found.check->id()) continue;
    if (!probe.empty() && probe != name && probe != name.substr(name.find('/') + 1)) continue;
    ReplayTarget target{.finding = found.finding};
    target.replay.set_check(found.check->id());
    target.replay.set_probe(name);
    return target;
  }
  if (HaltedByItsOwnFault(verdict) && check.empty() && probe.empty()) return {};
  throw InputError(WhyNoTarget(verdict, failing, check, probe));
}

bool CanReplay(const v1::Verdict& verdict) {
  return HaltedByItsOwnFault(verdict) || !FailingFindings(verdict).empty();
}

std::string ScriptNameFor(const std::string& id) {
  std::string name = "replay_";
  for (const char letter : id.substr(0, kLongestScriptStem)) {
    if (std::isalnum(static_cast<unsigned char>(letter)) != 0) {
      name += letter;
    } else if (name.back() != '_') {
      name += '_';
    }
  }
  if (name.back() == '_') name.pop_back();
  return name + ".py";
}

}  // namespace assay
