// Reads JSON Lines files as people and their tools save them.
#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <string>

namespace assay::cli {

struct LineFormat {
  // Says in a complaint what each line should be.
  const char* hint;
  // Python writes bare NaN and Infinity. They become "nan" and "inf", or else null.
  bool spell_non_finite = false;
};

// `place` is FILE:LINE.
using TakeLine = std::function<void(const nlohmann::json& object, const std::string& place)>;

// Passes on each object. Throws InputError with file, line and cause, and puts the place before any
// that `take` throws.
void ReadJsonLines(const std::string& path, const LineFormat& format, const TakeLine& take);

// The text may span lines, of which `first_line` is the first. Throws InputError with the cause.
nlohmann::json ParseObject(std::string text, const LineFormat& format, int64_t first_line = 1);

bool IsUtf8(const std::string& text);

}  // namespace assay::cli
