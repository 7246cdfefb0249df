// Verdicts as CSV.
#pragma once

#include "verdict/views/results.h"

namespace assay::cli {

// A row a kernel, and one more that is an error if some have no verdict. Text that a spreadsheet
// would run or convert starts with an apostrophe, and so does text that had one.
std::string AsCsv(const Results& results);

}  // namespace assay::cli
