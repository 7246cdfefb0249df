// Verdicts as KernelBench's eval_results.json.
#pragma once

#include <optional>
#include <vector>

#include "verdict/views/results.h"

namespace assay::cli {

struct EvalResults {
  // The format has no place for a level, so each has a file. Kernels of no level share one.
  std::map<std::optional<int>, std::string> by_level;
  // For the user: where KernelBench's figures would mislead.
  std::vector<std::string> notes;
};

EvalResults AsEvalResults(const Results& results);

}  // namespace assay::cli
