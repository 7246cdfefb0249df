// Reads the pairs that a user names, in any of the layouts of docs/files.md.
#pragma once

#include "cli/input/batch/batch_builder.h"

namespace assay::cli {

// `python` is the first one tried for Parquet and problem folders, and may be empty. Throws
// InputError with file, line and cause, or ServiceError on a stop or a full disk.
InputBatch ReadPairs(const std::vector<std::string>& paths, const InputOptions& options = {},
                     const std::string& python = "", const std::stop_token& stop = {});

// A line of the plain layout.
std::string AsPlainLine(const v1::Pair& pair);

}  // namespace assay::cli
