// A batch's results at a glance.
#pragma once

#include <string>

#include "cli/client.h"

namespace assay::cli {

std::string Summarize(const Results& results, bool colour);

}  // namespace assay::cli
