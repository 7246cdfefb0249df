// Text for a terminal.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace assay::cli {

// Users' text with its control characters spelt out, so that it cannot steer the terminal.
std::string Printable(std::string_view text, bool keep_newlines = false);

// At most `width` characters, ending in "..." if it was cut.
std::string Clipped(std::string_view text, size_t width);

// `width` cells, filled in proportion. Anything above nothing fills at least one.
std::string Bar(int64_t part, int64_t whole, int width);

// Whether the stream is a terminal that can redraw a line.
bool IsInteractive(int descriptor);

}  // namespace assay::cli
