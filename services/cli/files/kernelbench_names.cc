#include "cli/files/kernelbench_names.h"

#include <absl/strings/numbers.h>
#include <re2/re2.h>

namespace assay::cli {
namespace {

std::optional<int> AsNumber(const std::string& digits) {
  int number = 0;
  return absl::SimpleAtoi(digits, &number) ? std::optional(number) : std::nullopt;
}

}  // namespace

std::string KernelBenchTaskName(const std::string& level, const std::string& problem) {
  return "level_" + level + "_problem_" + problem;
}

std::string KernelBenchSampleName(const std::string& task, const std::string& sample) {
  return task + "_sample_" + sample;
}

KernelBenchNumbers NumbersIn(const std::string& name) {
  static const RE2 numbered(R"(level[-_/]?(\d+)(?:[-_/]?(?:problem|task)?[-_/]?(\d+))?)"
                            R"((?:[-_/]?sample[-_/]?(\d+))?)");
  KernelBenchNumbers numbers;
  re2::StringPiece rest(name);
  // The last one counts, since a run's folder may be named for its level too.
  for (std::string level, problem, sample;
       RE2::FindAndConsume(&rest, numbered, &level, &problem, &sample);) {
    if (AsNumber(level) && (AsNumber(problem) || !numbers.problem))
      numbers = {AsNumber(level), AsNumber(problem), AsNumber(sample)};
  }
  return numbers;
}

std::optional<int> LeadingProblem(const std::string& name) {
  static const RE2 leading(R"(^(\d+)(?:_|$))");
  std::string digits;
  return RE2::PartialMatch(name, leading, &digits) ? AsNumber(digits) : std::nullopt;
}

}  // namespace assay::cli
