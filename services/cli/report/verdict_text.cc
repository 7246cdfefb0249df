// One verdict in full.
#include "cli/report/report.h"

#include <spdlog/fmt/fmt.h>

#include "base/text.h"
#include "cli/text/descriptions.h"
#include "cli/text/words.h"
#include "verdict/check_titles.h"
#include "verdict/policy.h"
#include "verdict/policy_text.h"
#include "verdict/views/command_line.h"
#include "verdict/views/contract_text.h"
#include "verdict/views/replay_target.h"

namespace assay::cli {
namespace {

constexpr int kFactLabelWidth = 13;

std::string FactsOf(const v1::Verdict& verdict) {
  Labelled lines(2, kFactLabelWidth);
  lines.Add("reason", Printable(verdict.reason()));
  const char* loose = verdict.loose_test() ? "accepts it" : "rejects it";
  lines.Add("loose test", verdict.has_loose_test() ? loose : "could not be tried");
  if (verdict.has_policy()) lines.Add("policy", DescribePolicy(verdict.policy()));
  lines.Add("precision", Printable(verdict.precision()));
  lines.Add("device", DescribeDevice(verdict.device()));
  lines.Add("environment", DescribeEnvironment(verdict.environment()));
  if (verdict.has_timing()) lines.Add("speed-up", DescribeTiming(verdict.timing()));
  if (verdict.has_reward()) lines.Add("reward", fmt::format("{:.4g}", verdict.reward()));
  if (!verdict.reused_from().empty()) {
    lines.Add("reused from", fmt::format("batch {}, with the seed {}",
                                         Printable(verdict.reused_from()), verdict.seed()));
  } else if (verdict.attempts() > 0) {  // Else the line was trimmed, and a seed of 0 means nothing.
    lines.Add("batch seed", std::to_string(verdict.seed()));
    lines.Add("time",
              fmt::format("{:.1f} s, on attempt {}", verdict.seconds(), verdict.attempts()));
    lines.Add("stages", DescribeStages(verdict.stages()));
  }
  for (const std::string& note : verdict.notes()) lines.Add("note", Printable(note));
  return lines.text();
}

std::string FindingHeading(const v1::Verdict& verdict, const v1::Check& check,
                           const v1::Finding& finding) {
  std::string text = ShortName(finding.severity()) + ": " + ShortName(finding.kind());
  if (finding.severity() == v1::Finding::SEVERITY_WARNING) return text;
  if (finding.tolerance_free() && finding.severity() == v1::Finding::SEVERITY_FAIL)
    text += ", at any tolerance";
  if (verdict.has_policy() && Weigh(verdict.policy(), check, finding) == v1::OUTCOME_PASS)
    text += " (excused by the policy)";
  return text;
}

v1::Outcome OutcomeLike(v1::Check::Status status) {
  if (status == v1::Check::STATUS_PASS) return v1::OUTCOME_PASS;
  return status == v1::Check::STATUS_FAIL ? v1::OUTCOME_FAIL : v1::OUTCOME_INCONCLUSIVE;
}

std::string DescribeCheck(const v1::Verdict& verdict, const v1::Check& check, Style style) {
  std::vector<std::string> remarks;
  if (check.probes_counted() > 0)
    remarks.push_back(Counted(check.probes_counted(), "probe", "probes"));
  if (check.probes_skipped() > 0)
    remarks.push_back(fmt::format("{} skipped", check.probes_skipped()));
  if (check.has_own_time_share())
    remarks.push_back(
        fmt::format("its own kernels took {:.1f}% of the time", check.own_time_share() * 100));
  if (check.has_own_answer_share())
    remarks.push_back(fmt::format("its own kernels computed {:.1f}% of the answer",
                                  check.own_answer_share() * 100));
  if (check.findings().empty() && check.status() != v1::Check::STATUS_PASS)
    remarks.push_back(Printable(check.message()));
  std::string text =
      fmt::format("  {}  {:<26}  {}  {}\n", Printable(check.id()), TitleOf(check.id()),
                  style.InColourOf(OutcomeLike(check.status()),
                                   fmt::format("{:<14}", ShortName(check.status()))),
                  fmt::join(remarks, "; "));
  for (const v1::Finding& finding : check.findings()) {
    text += "    " + FindingHeading(verdict, check, finding) + "\n";
    text += DescribeFinding(finding, Detail::kFull, /*indent=*/6);
  }
  return text;
}

}  // namespace

std::string DescribeVerdict(const v1::Verdict& verdict, const Location& location, Style style) {
  std::string text =
      fmt::format("{}: {}{}\n{}", style.Bold(Printable(verdict.id())),
                  style.InColourOf(verdict.outcome(), ShortName(verdict.outcome())),
                  verdict.tolerance_free() ? ", at any tolerance" : "", FactsOf(verdict));
  const auto section = [&](const char* title, const std::string& body) {
    if (!body.empty()) text += fmt::format("\n{}\n{}", style.Bold(title), body);
  };
  if (verdict.has_halt())
    section("The audit ended early", DescribeHalt(verdict.halt(), Detail::kFull));
  std::string contract;
  for (const std::string& line : ContractInBrief(verdict)) contract += "  " + line + "\n";
  section(verdict.inferred().empty() ? "Contract" : "Contract (~ is inferred)", contract);
  std::string checks;
  for (const v1::Check& check : verdict.checks()) checks += DescribeCheck(verdict, check, style);
  section("Checks", checks);
  std::string feedback;
  for (const std::string& line : LastLines(verdict.feedback())) feedback += "  " + line + "\n";
  section("Feedback", feedback);
  if (CanReplay(verdict)) {
    section(location.IsFile() ? "Replay, with the batch that was audited as PATH" : "Replay",
            "  " + ReplayCommand(location, verdict.id()) + "\n");
  }
  return text;
}

}  // namespace assay::cli
