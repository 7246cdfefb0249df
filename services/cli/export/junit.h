// Verdicts as JUnit XML.
#pragma once

#include "verdict/views/results.h"

namespace assay::cli {

// A test case a kernel, and one more that is an error if some have no verdict.
std::string AsJunit(const Results& results);

}  // namespace assay::cli
