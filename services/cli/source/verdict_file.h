// Reads back a file that --json wrote.
#pragma once

#include <stop_token>
#include <string>

#include "verdict/views/results.h"

namespace assay::cli {

// What each line must hold beyond its id and outcome. Other tools may have trimmed the file.
struct Needs {
  // All that a policy reads, so that the outcome can be decided again.
  bool evidence = false;
  bool seed = false;
};

// The inverse of AsJsonLine for each line. Unknown fields are ignored. Throws InputError with file,
// line and cause. The total counts the lines that are missing from each batch in the file.
Results ReadVerdicts(const std::string& path, Needs needs, const std::stop_token& stop);

}  // namespace assay::cli
