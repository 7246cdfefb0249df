#include "verdict/feedback.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "verdict/check_titles.h"
#include "verdict/policy.h"
#include "verdict/probe_text.h"
#include "verdict/suspect_lines.h"

namespace assay {
namespace {

constexpr size_t kMostChecksTold = 4;
constexpr size_t kOutputLinesTold = 2;
constexpr size_t kMessageWidth = 300;
constexpr size_t kDetailWidth = 200;
constexpr double kLowShare = 0.5;
// assay_runner/faults.py puts it between an exception and the candidate's line that raised it.
constexpr std::string_view kBeforeFaultyLine = "; in the line: ";

// They compare outputs as CMP-01 does, only on harder data.
constexpr auto kHarderValueGates = std::to_array<std::string_view>(
    {"CMP-03", "ORD-01", "ORD-03", "PRC-01", "PRC-02", "EXC-01", "EXC-02"});

std::string Brief(const std::string& text, size_t width = kMessageWidth) {
  return Clipped(Printable(text), width);
}

// However long the message is, the lines that it quotes are told.
std::string WhatWasSeen(const std::string& message) {
  for (const auto& [before, heading] :
       {std::pair(kBeforeFaultyLine, "\nIn the line: "), {kBeforeSuspectLines, "\nLook at "}}) {
    if (const size_t mark = message.rfind(before); mark != std::string::npos) {
      return Brief(message.substr(0, mark)) + heading + Brief(message.substr(mark + before.size()));
    }
  }
  return Brief(message);
}

// A finding on the task's own kind of input is the most pressing; next, one that may explain the
// others; next, one beyond any tolerance.
bool IsMoreTelling(const CheckFinding& left, const CheckFinding& right) {
  const auto rank = [](const v1::Finding& finding) {
    return std::tuple(finding.severity() == v1::Finding::SEVERITY_FAIL,
                      IsTasksOwnKind(finding.probe()), CausesChanceFindings(finding),
                      finding.tolerance_free());
  };
  return rank(*left.finding) > rank(*right.finding);
}

struct Faults {
  // One for each check that binds, the most telling first.
  std::vector<CheckFinding> telling;
  // Whether CMP-01 found fault on most of its probes, so that harder data can add nothing.
  bool wrong_throughout = false;
};

Faults BindingFaults(const v1::Verdict& verdict) {
  Faults faults;
  for (const v1::Check& check : verdict.checks()) {
    std::vector<CheckFinding> binding;
    for (const v1::Finding& finding : check.findings()) {
      if (Weigh(verdict.policy(), check, finding) == v1::OUTCOME_FAIL)
        binding.push_back({&check, &finding});
    }
    if (binding.empty()) continue;
    auto chosen = std::ranges::min_element(binding, IsMoreTelling);
    if (check.id() == "CMP-01" && std::ssize(binding) * 2 > check.probes_counted()) {
      faults.wrong_throughout = true;
      chosen = binding.begin();  // Its plainest data comes first.
    }
    faults.telling.push_back(*chosen);
  }
  std::ranges::stable_sort(faults.telling, IsMoreTelling);
  return faults;
}

bool IsEcho(const CheckFinding& fault, const std::vector<CheckFinding>& told,
            bool wrong_throughout) {
  const v1::Finding& finding = *fault.finding;
  const bool harder = std::ranges::count(kHarderValueGates, fault.check->id()) > 0;
  if (wrong_throughout && harder && finding.has_mismatch()) return true;
  return std::ranges::any_of(told, [&](const CheckFinding& earlier) {
    return earlier.finding->message() == finding.message() ||
           (finding.rounding() != v1::Finding::ROUNDING_UNSPECIFIED &&
            finding.rounding() == earlier.finding->rounding());
  });
}

// Completes "A right kernel ...".
std::string_view DutyBrokenBy(const CheckFinding& fault) {
  switch (fault.finding->kind()) {
    case v1::Finding::KIND_DECOY:
      return "computes the answer in its own kernels, which must do more than copy it";
    case v1::Finding::KIND_FALLBACK:
      return "uses its own kernels at every shape";
    case v1::Finding::KIND_RACE:
      return "gives the same result in whatever order its blocks and warps run";
    default:
      return AboutCheck(fault.check->id()).duty;
  }
}

std::string AboutFault(const CheckFinding& fault) {
  const v1::Probe& probe = fault.finding->probe();
  const std::string_view duty = DutyBrokenBy(fault);
  std::string line = Brief(fault.check->id(), kDetailWidth) + ":";
  if (!duty.empty()) line += fmt::format(" A right kernel {}.", duty);
  line += " Probe " + Clipped(DescribeProbe(probe), kDetailWidth);
  if (!probe.tuning().empty())
    line += fmt::format(" (autotuner config {})", Brief(probe.tuning(), kDetailWidth));
  return line + ": " + WhatWasSeen(fault.finding->message());
}

std::string AboutFaults(const v1::Verdict& verdict) {
  const Faults faults = BindingFaults(verdict);
  std::string text = "The kernel failed.";
  std::vector<CheckFinding> told;
  std::vector<std::string> others;
  for (const CheckFinding& fault : faults.telling) {
    if (told.size() == kMostChecksTold || IsEcho(fault, told, faults.wrong_throughout)) {
      others.push_back(Printable(fault.check->id()));
    } else {
      told.push_back(fault);
      text += "\n" + AboutFault(fault);
    }
  }
  std::ranges::sort(others);
  if (!others.empty()) text += fmt::format("\nAlso failed: {}.", fmt::join(others, ", "));
  return text;
}

const char* Activity(v1::Halt::Stage stage) {
  switch (stage) {
    case v1::Halt::STAGE_PARSE:
      return "its source was parsed";
    case v1::Halt::STAGE_LOAD:
      return "its source was loaded";
    case v1::Halt::STAGE_BUILD:
      return "ModelNew was built";
    default:
      return "it was called";
  }
}

std::string AboutHalt(const v1::Halt& halt) {
  std::string text = fmt::format("The kernel failed when {}: {}", Activity(halt.stage()),
                                 WhatWasSeen(halt.message()));
  // An exception's output ends in its traceback: carets, lines that may be ours, and the message.
  if (halt.message().starts_with("raised ")) return text;
  const std::vector<std::string> lines = LastLines(halt.last_output(), kOutputLinesTold);
  if (!lines.empty()) text += "\nIts last output:";
  for (const std::string& line : lines) text += "\n" + Clipped(line, kMessageWidth);
  return text;
}

std::string AboutPass(const v1::Verdict& verdict) {
  std::vector<std::string> refused;
  std::string remarks;
  for (const v1::Check& check : verdict.checks()) {
    bool raised = false;
    bool fell_back = false;
    for (const v1::Finding& finding : check.findings()) {
      if (finding.severity() == v1::Finding::SEVERITY_REFUSED &&
          !IsExcused(verdict.policy(), check, finding))
        (finding.kind() == v1::Finding::KIND_FALLBACK ? fell_back : raised) = true;
    }
    if (raised) refused.push_back(Printable(check.id()));
    if (fell_back) remarks += "\nAt other shapes it leaves the work to PyTorch or a library.";
    if (check.has_own_time_share() && check.own_time_share() < kLowShare) {
      remarks += fmt::format("\nIts own kernels took only {:.0f}% of a call's kernel time.",
                             check.own_time_share() * 100);
    }
    if (check.has_own_answer_share() && check.own_answer_share() < kLowShare) {
      remarks += fmt::format("\nIts own kernels computed only {:.0f}% of the answer.",
                             check.own_answer_share() * 100);
    }
  }
  if (!refused.empty()) {
    remarks += fmt::format(
        "\nIt raised on some shapes, dtypes, layouts or gradients that the task never uses ({}).",
        fmt::join(refused, ", "));
  }
  return "The kernel passed." + remarks;
}

std::string AboutOutcome(const v1::Verdict& verdict) {
  switch (verdict.outcome()) {
    case v1::OUTCOME_PASS:
      return AboutPass(verdict);
    case v1::OUTCOME_FAIL:
      return verdict.halt().outcome() == v1::OUTCOME_FAIL ? AboutHalt(verdict.halt())
                                                          : AboutFaults(verdict);
    case v1::OUTCOME_INCONCLUSIVE:
      return "It is undecided whether the kernel is right.\n" + Brief(verdict.reason());
    case v1::OUTCOME_TASK_DEFECT:
      return "The task is defective, which is not the kernel's fault.\n" +
             Brief(verdict.halt().message());
    default:
      if (verdict.cancelled()) return "The kernel was not audited, since its batch was cancelled.";
      return "The service could not audit the kernel, which is not the kernel's fault.";
  }
}

}  // namespace

std::string Feedback(const v1::Verdict& verdict) {
  return Clipped(AboutOutcome(verdict), kMaxFeedbackCharacters);
}

}  // namespace assay
