// Verdicts in the forms that other tools read.
#pragma once

#include <optional>
#include <vector>

#include "verdict/views/results.h"
#include "verdict/views/verdict_spool.h"

namespace assay::cli {

// A row a kernel, and one more that is an error if some have no verdict. Text that a spreadsheet
// would run or convert starts with an apostrophe, and so does text that had one.
void WriteCsv(const Results& results, const VerdictSpool& verdicts, const Sink& sink);

// A test case a kernel, and one more that is an error if some have no verdict.
void WriteJunit(const Results& results, const VerdictSpool& verdicts, const Sink& sink);

// KernelBench's eval_results.json.
struct EvalResults {
  // The format has no place for a level, so each has a file. Kernels of no level share one.
  std::map<std::optional<int>, std::function<void(const Sink&)>> by_level;
  // For the user: where KernelBench's figures would mislead.
  std::vector<std::string> notes;
};

// It points into `verdicts`.
EvalResults AsEvalResults(const Results& results, const VerdictSpool& verdicts);

}  // namespace assay::cli
