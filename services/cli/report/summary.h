// A batch's results at a glance.
#pragma once

#include <optional>
#include <string>

#include "cli/source/source.h"
#include "cli/terminal/terminal.h"
#include "verdict/views/results.h"

namespace assay::cli {

// `kept` is where `assay show` can read them, if anywhere.
std::string Summarize(const Results& results, const std::optional<Location>& kept, Style style);

}  // namespace assay::cli
