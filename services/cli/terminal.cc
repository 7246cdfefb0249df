#include "cli/terminal.h"

#include <spdlog/fmt/fmt.h>
#include <unistd.h>

#include <cstdlib>

namespace assay::cli {

std::string Printable(std::string_view text, bool keep_newlines) {
  std::string shown;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    const auto next = i + 1 < text.size() ? static_cast<unsigned char>(text[i + 1]) : 0;
    if (byte == 0xC2 && next >= 0x80 && next < 0xA0) {  // The second set of controls, in UTF-8.
      shown += fmt::format("\\x{:02x}", next);
      ++i;
    } else if (byte == '\n') {
      shown += keep_newlines ? "\n" : "\\n";
    } else if (byte < 0x20 || byte == 0x7F) {
      shown += fmt::format("\\x{:02x}", byte);
    } else {
      shown += text[i];
    }
  }
  return shown;
}

std::string Clipped(std::string_view text, size_t width) {
  constexpr std::string_view kEllipsis = "...";
  size_t characters = 0;
  size_t cut = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if ((static_cast<unsigned char>(text[i]) & 0xC0) == 0x80) continue;  // Inside a character.
    if (characters + kEllipsis.size() == width) cut = i;
    if (++characters > width) return std::string(text.substr(0, cut)).append(kEllipsis);
  }
  return std::string(text);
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
