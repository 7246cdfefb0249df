// Batches and their comparison, for people to read. Only a comparison's JSON has every row.
#pragma once

#include <string>

#include "cli/source/source.h"
#include "verdict/rates/comparison.h"

namespace assay::cli {

std::string DescribeBatches(const std::vector<v1::Batch>& batches);

std::string ComparisonAsText(const Comparison& comparison);
std::string ComparisonAsMarkdown(const Comparison& comparison);

}  // namespace assay::cli
