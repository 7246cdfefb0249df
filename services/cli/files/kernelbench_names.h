// KernelBench's numbers for a kernel, as they stand in ids and tasks.
#pragma once

#include <optional>
#include <string>

namespace assay::cli {

// Such as "level_1_problem_19".
std::string KernelBenchTaskName(const std::string& level, const std::string& problem);
// Such as "level_1_problem_19_sample_0".
std::string KernelBenchSampleName(const std::string& task, const std::string& sample);

struct KernelBenchNumbers {
  std::optional<int> level;
  std::optional<int> problem;
  std::optional<int> sample;
};

// Finds them in names such as those above, "level1/19_ReLU" and "level_1/task_19".
KernelBenchNumbers NumbersIn(const std::string& name);

// The 19 of "19" or "19_ReLU".
std::optional<int> LeadingProblem(const std::string& name);

}  // namespace assay::cli
