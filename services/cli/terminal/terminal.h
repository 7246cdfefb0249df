// Text for a terminal.
#pragma once

#include <cstdint>
#include <string>

#include "assay/v1/verdict.pb.h"

namespace assay::cli {

// Leaves text as it is if `colour` is off.
struct Style {
  bool colour = false;

  [[nodiscard]] std::string Styled(const std::string& text, int code) const;
  [[nodiscard]] std::string Bold(const std::string& text) const { return Styled(text, 1); }
  [[nodiscard]] std::string InColourOf(v1::Outcome outcome, const std::string& text) const;
};

Style StyleFor(int descriptor);

// `width` cells, filled in proportion. Anything above nothing fills at least one.
std::string Bar(int64_t part, int64_t whole, int width);

// Whether the stream is a terminal that can redraw a line.
bool IsInteractive(int descriptor);

}  // namespace assay::cli
