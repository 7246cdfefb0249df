// Reads the pairs that a user names.
#pragma once

#include <string>
#include <vector>

#include "assay/v1/audit_service.pb.h"

namespace assay::cli {

// A file is JSON Lines. In a folder, at any depth, each reference.py is the task of the other .py
// files beside it. Throws InputError with file, line and cause.
std::vector<v1::Pair> ReadPairs(const std::vector<std::string>& paths);

// Whether `file` is a task or a candidate at some depth in `folder`.
bool IsSourceUnder(const std::string& folder, const std::string& file);

}  // namespace assay::cli
