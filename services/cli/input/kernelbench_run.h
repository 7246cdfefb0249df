// Matches the kernels of a KernelBench run with their problems.
#pragma once

#include "cli/input/source_file.h"

namespace assay::cli {

// Whether it is named level_L_problem_P_sample_S_kernel.py.
bool IsRunKernel(const std::filesystem::path& file);

// Whether it is named P_Name.py.
bool IsProblem(const std::filesystem::path& file);

// In the order of their numbers. `root` is the folder in which the kernels were found. A problem's
// level is in its folder's name; one without serves a run of a single level. Throws InputError if a
// kernel has no problem, or several.
std::vector<FilePair> PairsOfRun(const std::filesystem::path& root,
                                 std::vector<std::filesystem::path> kernels,
                                 const std::vector<std::filesystem::path>& problems);

}  // namespace assay::cli
