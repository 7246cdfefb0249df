#include "base/text.h"

#include <absl/strings/str_split.h>
#include <spdlog/fmt/fmt.h>

#include <algorithm>

namespace assay {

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

std::vector<std::string> LastLines(std::string_view text, size_t most) {
  std::vector<std::string> lines;
  for (const std::string& line :
       std::vector<std::string>(absl::StrSplit(std::string(text), '\n'))) {
    if (const size_t last = line.find_last_not_of(" \t\r"); last != std::string::npos)
      lines.push_back(Printable(line.substr(0, last + 1)));
  }
  lines.erase(lines.begin(), lines.end() - static_cast<ptrdiff_t>(std::min(lines.size(), most)));
  return lines;
}

std::string LowerCase(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char byte) { return std::tolower(byte); });
  return text;
}

}  // namespace assay
