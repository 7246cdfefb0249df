#include "cli/input/kernelbench_run.h"

#include <spdlog/fmt/fmt.h>

#include <set>

#include "cli/kernelbench_names.h"
#include "common/errors.h"

namespace assay::cli {
namespace {

namespace fs = std::filesystem;

KernelBenchNumbers NumbersOf(const fs::path& file) { return NumbersIn(file.filename().string()); }

// By level and problem.
using Problems = std::map<std::pair<std::optional<int>, int>, std::set<fs::path>>;

Problems IndexProblems(const std::vector<fs::path>& files) {
  Problems problems;
  for (const fs::path& file : files) {
    const fs::path folder = fs::canonical(fs::absolute(file).parent_path());
    problems[{NumbersOf(folder).level, *LeadingProblem(file.stem().string())}].insert(
        folder / file.filename());
  }
  return problems;
}

fs::path ProblemFor(const fs::path& kernel, const Problems& problems, bool is_one_level) {
  const auto complaint = [&](const std::string& cause) {
    return InputError(kernel.string() + ": " + cause);
  };
  if (problems.empty())
    throw complaint("a KernelBench run needs its problems; name their folder with --problems");
  const KernelBenchNumbers numbers = NumbersOf(kernel);
  auto found = problems.find({numbers.level, *numbers.problem});
  if (found == problems.end() && is_one_level)
    found = problems.find({std::nullopt, *numbers.problem});
  if (found == problems.end()) {
    throw complaint(fmt::format("there is no level{}/{}_NAME.py among the problems", *numbers.level,
                                *numbers.problem));
  }
  const std::set<fs::path>& files = found->second;
  if (files.size() > 1) {
    throw complaint(fmt::format("its problem may be {} or {}; name one version with --problems",
                                files.begin()->string(), files.rbegin()->string()));
  }
  return *files.begin();
}

}  // namespace

bool IsRunKernel(const fs::path& file) {
  const std::string name = file.filename();
  const KernelBenchNumbers numbers = NumbersIn(name);
  return name.starts_with("level_") && name.ends_with("_kernel.py") && numbers.problem &&
         numbers.sample;
}

bool IsProblem(const fs::path& file) {
  return file.extension() == ".py" && LeadingProblem(file.stem().string());
}

std::vector<FilePair> PairsOfRun(const fs::path& root, std::vector<fs::path> kernels,
                                 const std::vector<fs::path>& problems) {
  std::ranges::sort(kernels, {}, [](const fs::path& file) {
    const KernelBenchNumbers numbers = NumbersOf(file);
    return std::tuple(file.parent_path(), *numbers.level, *numbers.problem, *numbers.sample);
  });
  std::set<int> levels;
  for (const fs::path& kernel : kernels) levels.insert(*NumbersOf(kernel).level);
  const Problems index = IndexProblems(problems);
  std::vector<FilePair> pairs;
  for (const fs::path& kernel : kernels) {
    const KernelBenchNumbers numbers = NumbersOf(kernel);
    const std::string task =
        KernelBenchTaskName(std::to_string(*numbers.level), std::to_string(*numbers.problem));
    const fs::path id = kernel.lexically_relative(root).replace_filename(
        KernelBenchSampleName(task, std::to_string(*numbers.sample)));
    pairs.push_back({id, task, ProblemFor(kernel, index, levels.size() == 1), kernel});
  }
  return pairs;
}

}  // namespace assay::cli
