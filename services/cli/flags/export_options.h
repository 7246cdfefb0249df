// Where verdicts are written in other formats than JSON.
#pragma once

#include <string>

namespace assay::cli {

// Each is a path, or empty.
struct ExportOptions {
  std::string csv;
  std::string junit;
  std::string eval_results;
  std::string traces;
};

}  // namespace assay::cli
