#include "cli/files/kernelbench_names.h"

#include <cctype>
#include <charconv>

namespace assay::cli {
namespace {

// Removes the number from the front of `text`, with a separator and `word` if they come before it.
std::optional<int> TakeNumber(std::string_view& text, std::string_view word) {
  std::string_view rest = text;
  const auto skip_separator = [&] {
    if (rest.find_first_of("_-/") == 0) rest.remove_prefix(1);
  };
  skip_separator();
  if (!rest.starts_with(word)) return std::nullopt;
  rest.remove_prefix(word.size());
  skip_separator();
  int number = 0;
  const auto [stop, error] = std::from_chars(rest.data(), rest.data() + rest.size(), number);
  if (error != std::errc() || number < 0) return std::nullopt;
  text = rest.substr(stop - rest.data());
  return number;
}

}  // namespace

std::string KernelBenchTaskName(const std::string& level, const std::string& problem) {
  return "level_" + level + "_problem_" + problem;
}

std::string KernelBenchSampleName(const std::string& task, const std::string& sample) {
  return task + "_sample_" + sample;
}

KernelBenchNumbers NumbersIn(std::string_view name) {
  KernelBenchNumbers numbers;
  // The last one counts, since a run's folder may be named for its level too.
  for (size_t at = name.find("level"); at != std::string_view::npos;
       at = name.find("level", at + 1)) {
    std::string_view rest = name.substr(at);
    KernelBenchNumbers found{.level = TakeNumber(rest, "level")};
    if (!found.level) continue;
    for (const char* word : {"problem", "task", ""}) {
      if (!found.problem) found.problem = TakeNumber(rest, word);
    }
    found.sample = TakeNumber(rest, "sample");
    if (found.problem || !numbers.problem) numbers = found;
  }
  return numbers;
}

std::optional<int> LeadingProblem(std::string_view name) {
  if (name.empty() || std::isdigit(static_cast<unsigned char>(name[0])) == 0) return std::nullopt;
  const std::optional<int> number = TakeNumber(name, "");
  return name.empty() || name[0] == '_' ? number : std::nullopt;
}

}  // namespace assay::cli
