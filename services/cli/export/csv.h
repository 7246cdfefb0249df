// Verdicts as CSV.
#pragma once

#include "analysis/results.h"

namespace assay::cli {

// A row a kernel. Text that a spreadsheet would run or convert starts with an apostrophe, and so
// does text that had one.
std::string AsCsv(const Results& results);

}  // namespace assay::cli
