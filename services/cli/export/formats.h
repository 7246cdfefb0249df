// Verdicts in the forms that other tools read.
#pragma once

#include <optional>
#include <vector>

#include "verdict/views/results.h"

namespace assay::cli {

// A row a kernel, and one more that is an error if some have no verdict. Text that a spreadsheet
// would run or convert starts with an apostrophe, and so does text that had one.
std::string AsCsv(const Results& results);

// A test case a kernel, and one more that is an error if some have no verdict.
std::string AsJunit(const Results& results);

// KernelBench's eval_results.json.
struct EvalResults {
  // The format has no place for a level, so each has a file. Kernels of no level share one.
  std::map<std::optional<int>, std::string> by_level;
  // For the user: where KernelBench's figures would mislead.
  std::vector<std::string> notes;
};

EvalResults AsEvalResults(const Results& results);

}  // namespace assay::cli
