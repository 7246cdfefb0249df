#include "dashboard/views/json.h"

#include "verdict/check_titles.h"
#include "verdict/policy.h"
#include "verdict/policy_text.h"
#include "verdict/probe_text.h"
#include "verdict/views/command_line.h"
#include "verdict/views/replay_target.h"

namespace assay::dashboard {
namespace {

// Adds to a check's JSON what takes the policy or a table to know.
void Annotate(const v1::Verdict& verdict, const v1::Check& check, const v1::Finding* replayed,
              Json& json) {
  json["title"] = AboutCheck(check.id()).title;
  json["duty"] = AboutCheck(check.id()).duty;
  for (int i = 0; i < check.findings_size(); ++i) {
    const v1::Finding& finding = check.findings(i);
    Json& shown = json["findings"][i];
    shown["probe_text"] = DescribeProbe(finding.probe());
    shown["excused"] = finding.severity() != v1::Finding::SEVERITY_WARNING &&
                       Weigh(verdict.policy(), check, finding) == v1::OUTCOME_PASS;
    shown["replayed"] = &finding == replayed;
  }
}

}  // namespace

Json KernelView(v1::GetKernelResponse kernel, const Location& location) {
  Json json{{"pair", kernel.has_pair() ? JsonOf(kernel.pair()) : Json()}, {"verdict", nullptr}};
  if (!kernel.has_verdict()) return json;
  v1::Verdict& verdict = *kernel.mutable_verdict();
  // Earlier releases stored no policy with a verdict.
  if (!verdict.has_policy()) *verdict.mutable_policy() = kernel.settings().policy();
  json["verdict"] = JsonOf(verdict);
  json["policy"] = DescribePolicy(verdict.policy());
  const v1::Finding* replayed = nullptr;
  if (CanReplay(verdict)) {
    json["replay"] = ReplayCommand(location, verdict.id());
    replayed = ChooseReplay(verdict, "", "").finding;
  }
  for (int i = 0; i < verdict.checks_size(); ++i)
    Annotate(verdict, verdict.checks(i), replayed, json["verdict"]["checks"][i]);
  return json;
}

}  // namespace assay::dashboard
