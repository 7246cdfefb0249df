// Reads the kernel's text files.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace assay::sandbox {

// Nothing, with errno set, if it cannot be opened.
std::optional<std::string> ReadProcFile(const std::string& path);

// The number after `label` at the start of any line but the first, or 0.
int64_t NumberAfter(const std::string& text, std::string_view label);

// The same for a figure in kB.
inline int64_t BytesAfter(const std::string& text, std::string_view label) {
  return NumberAfter(text, label) * 1024;
}

}  // namespace assay::sandbox
