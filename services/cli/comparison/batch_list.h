// The batches of a coordinator or of its database.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "cli/source/source.h"

namespace assay::cli {

using Labels = std::map<std::string, std::string>;

// Passes on, newest first, those that have the labels, until `take` returns false. If `before` is
// not empty, only those submitted before that batch.
void ForEachBatch(const Location& location, const Labels& labels, const std::string& before,
                  const std::stop_token& stop, const std::function<bool(const v1::Batch&)>& take);

// Such as "system=mine version=3". Not yet printable.
std::string DescribeLabels(const Labels& labels);

std::string DescribeBatches(const std::vector<v1::Batch>& batches);

}  // namespace assay::cli
