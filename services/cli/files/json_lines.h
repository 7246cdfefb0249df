// Reads JSON as people and their tools save it. All JSON in users' files is parsed here.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace assay::cli {

struct LineFormat {
  // Says in a complaint what each line should be.
  const char* hint;
  // Python writes bare NaN and Infinity. Infinity becomes a string, and NaN "nan" or else null.
  bool spell_nan = false;
};

// Keys keep their order and their repeats, and half a surrogate pair becomes U+FFFD. The text may
// span lines, of which `first_line` is the first. Throws InputError with the cause, which may be
// the depth of nesting.
nlohmann::ordered_json ParseJson(std::string_view text, const LineFormat& format,
                                 int64_t first_line = 1);

// Also refuses what is not an object, and a repeated key at any depth.
nlohmann::json ParseObject(std::string_view text, const LineFormat& format, int64_t first_line = 1);

bool IsUtf8(const std::string& text);

}  // namespace assay::cli
