// Problems in another harness's format, which the package assay_formats reads.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cli/input/batch/batch_builder.h"

namespace assay::cli {

bool IsProblemFolder(const std::string& path);

// `paths` are problem folders, each followed by its solutions. Both throw InputError with the file
// and the cause.
void AddProblems(const std::vector<std::string>& paths, const std::string& python,
                 BatchBuilder& batch);
// The file `verdicts` has JSON Lines, and each trace is a line of JSON.
void ForEachTrace(const std::vector<std::string>& paths, const std::string& python,
                  const std::string& verdicts, const std::function<void(std::string_view)>& take);

}  // namespace assay::cli
