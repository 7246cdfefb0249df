// Makes users' text fit to show. UTF-8 stays UTF-8.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace assay {

inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

// With its control characters spelt out, so that it cannot steer a terminal.
std::string Printable(std::string_view text, bool keep_newlines = false);

// At most `width` characters, ending in "..." if it was cut.
std::string Clipped(std::string_view text, size_t width);

// The last `most` lines that are not blank, each printable.
std::vector<std::string> LastLines(std::string_view text, size_t most = std::string::npos);

// Of ASCII letters.
std::string LowerCase(std::string text);

}  // namespace assay
