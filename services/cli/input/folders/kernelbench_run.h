// A KernelBench run: its kernels' problems, and its precision. Both throw InputError with the file.
#pragma once

#include "cli/input/folders/source_file.h"

namespace assay::cli {

// Of the run's kernels among `sources`, which were found in `root`, in the order of their numbers.
// A problem's level is in its folder's name; one without serves a run of a single level.
std::vector<FilePair> PairsOfRun(const std::filesystem::path& root, const SourceFiles& sources,
                                 const SourceFiles& problems);

// Of a generation_config.yaml. Empty if it names none, as in older runs.
std::string PrecisionIn(const std::filesystem::path& config);

}  // namespace assay::cli
