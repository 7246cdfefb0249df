// A comparison for people to read. Only its JSON has every row.
#pragma once

#include <string>

#include "verdict/rates/comparison.h"

namespace assay::cli {

std::string ComparisonAsText(const Comparison& comparison);
std::string ComparisonAsMarkdown(const Comparison& comparison);

}  // namespace assay::cli
