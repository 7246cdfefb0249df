// Problems in another harness's format, which the package assay_formats reads.
#pragma once

#include <string>
#include <vector>

#include "cli/input/batch/batch_builder.h"

namespace assay::cli {

bool IsProblemFolder(const std::string& path);

// `paths` are problem folders, each followed by its solutions. Both throw InputError with the file
// and the cause.
void AddProblems(const std::vector<std::string>& paths, const std::string& python,
                 BatchBuilder& batch);
// `verdicts` are JSON Lines. The result is too.
std::string TracesOf(const std::vector<std::string>& paths, const std::string& python,
                     const std::string& verdicts);

}  // namespace assay::cli
