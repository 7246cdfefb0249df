// Small helpers for names and counts in messages.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace assay::cli {

// Such as "1 kernel" or "2 kernels".
std::string Counted(int64_t count, const char* one = "kernel", const char* many = "kernels");

// A few of `names` that hold what was typed, or differ from it by a slip. The nearest come first.
std::vector<std::string> NearMatches(const std::string& typed,
                                     const std::vector<std::string>& names);

}  // namespace assay::cli
