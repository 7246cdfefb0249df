#include "cli/terminal/terminal.h"

#include <spdlog/fmt/fmt.h>
#include <unistd.h>

#include <cstdlib>

namespace assay::cli {

std::string Style::Styled(const std::string& text, int code) const {
  return colour ? fmt::format("\x1b[{}m{}\x1b[0m", code, text) : text;
}

std::string Style::InColourOf(v1::Outcome outcome, const std::string& text) const {
  constexpr int kRed = 31;
  constexpr int kGreen = 32;
  constexpr int kYellow = 33;
  if (outcome == v1::OUTCOME_PASS) return Styled(text, kGreen);
  return Styled(text, outcome == v1::OUTCOME_FAIL ? kRed : kYellow);
}

Style StyleFor(int descriptor) {
  return {.colour = IsInteractive(descriptor) && std::getenv("NO_COLOR") == nullptr};
}

std::string Bar(int64_t part, int64_t whole, int width) {
  const int64_t filled = part > 0 ? std::max<int64_t>(1, part * width / whole) : 0;
  std::string bar;
  for (int cell = 0; cell < width; ++cell) bar += cell < filled ? "█" : "░";
  return bar;
}

bool IsInteractive(int descriptor) {
  const char* terminal = std::getenv("TERM");
  return isatty(descriptor) != 0 && terminal != nullptr && std::string_view(terminal) != "dumb";
}

}  // namespace assay::cli
