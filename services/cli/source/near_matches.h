// Suggests what a mistyped name may have meant.
#pragma once

#include <string>
#include <vector>

namespace assay::cli {

// Up to three names that hold `typed` or are a few edits from it, in any case. The nearest is
// first.
std::vector<std::string> NearMatches(const std::string& typed,
                                     const std::vector<std::string>& names);

}  // namespace assay::cli
