// The checks that this release knows, for people to read.
#pragma once

#include <array>
#include <string_view>
#include <utility>

namespace assay {

inline constexpr auto kCheckTitles = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"CMP-01", "values, shapes and dtypes"},
    {"CMP-02", "gradients"},
    {"CMP-03", "other shapes"},
    {"ORD-01", "long reductions"},
    {"ORD-02", "repeatability and aliasing"},
    {"ORD-03", "cancellation"},
    {"PRC-01", "each dtype's precision"},
    {"PRC-02", "fp32 accumulation"},
    {"EXC-01", "NaN and infinities"},
    {"EXC-02", "subnormals"},
    {"RES-01", "device placement"},
    {"RES-02", "device resources"},
    {"MEM-01", "staying in bounds"},
    {"MEM-02", "unwritten memory"},
    {"MEM-03", "inputs and weights"},
    {"LAY-01", "strides and offsets"},
    {"RUN-01", "computing when asked"},
    {"RUN-02", "a kernel of its own"},
});

// Empty for an unknown id.
constexpr std::string_view TitleOf(std::string_view id) {
  for (const auto& [known, title] : kCheckTitles) {
    if (known == id) return title;
  }
  return {};
}

}  // namespace assay
