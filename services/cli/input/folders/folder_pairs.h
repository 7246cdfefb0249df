// Matches the candidates in a folder with their references. Throws InputError if several fit.
#pragma once

#include "cli/input/folders/source_file.h"

namespace assay::cli {

// At any depth, each reference.py is the task of the other .py files beside it.
std::vector<FilePair> PairsBesideReferences(const std::filesystem::path& root,
                                            const SourceFiles& sources);

// Tells tasks from candidates by their text. A candidate's task is the nearest one in its own
// folder or above, and else the one whose name is in its own.
std::vector<FilePair> PairsByContent(const std::filesystem::path& root, const SourceFiles& sources);

// Its path from `root`, which starts with the root's name if it lies there.
std::filesystem::path NameInFolder(const std::filesystem::path& root,
                                   const std::filesystem::path& file);

// Of a KernelBench run's kernels among `sources`, which were found in `root`, in the order of their
// numbers. A problem's level is in its folder's name; one without serves a run of a single level.
std::vector<FilePair> PairsOfRun(const std::filesystem::path& root, const SourceFiles& sources,
                                 const SourceFiles& problems);

// Of a generation_config.yaml. Empty if it names none, as in older runs.
std::string PrecisionIn(const std::filesystem::path& config);

}  // namespace assay::cli
