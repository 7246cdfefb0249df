#include "verdict/views/command_line.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "base/text.h"

namespace assay {
namespace {

std::string CommandOn(const char* name, const Location& location, const std::string& id,
                      bool with_pairs) {
  std::string flags;
  if (!location.server.empty()) flags += " --server " + ShellQuoted(location.server);
  if (!location.tls_ca.empty()) flags += " --tls-ca " + ShellQuoted(location.tls_ca);
  if (!location.token_file.empty()) flags += " --token-file " + ShellQuoted(location.token_file);
  if (!location.database.empty()) flags += " --db " + ShellQuoted(location.database);
  if (!location.policy.empty()) flags += " --policy " + ShellQuoted(location.policy);
  if (with_pairs) flags += " --pairs PATH";
  const std::string operands = ShellQuoted(location.batch) + " " + ShellQuoted(id);
  const auto like_a_flag = [](const std::string& word) {
    return word.starts_with('-') || word == "++";
  };
  if (!like_a_flag(id) && !like_a_flag(location.batch))
    return fmt::format("assay {} {}{}", name, operands, flags);
  // The first mark only ends the list of paths.
  return fmt::format("assay {}{} {} {}", name, flags, with_pairs ? "-- --" : "--", operands);
}

}  // namespace

std::string ShellQuoted(const std::string& text) {
  const auto is_plain = [](unsigned char byte) {
    return std::isalnum(byte) != 0 ||
           std::string_view("_-./:@+,").find(static_cast<char>(byte)) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return text;
  const bool has_controls = Printable(text) != text;
  std::string quoted = has_controls ? "$'" : "'";
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if (has_controls && !is_plain(byte)) {
      quoted += fmt::format("\\{:03o}", byte);
    } else {
      quoted += letter == '\'' ? R"('\'')" : std::string(1, letter);
    }
  }
  return quoted + "'";
}

std::string ShowCommand(const Location& location, const std::string& id) {
  return CommandOn("show", location, id, /*with_pairs=*/false);
}

std::string ReplayCommand(const Location& location, const std::string& id) {
  return CommandOn("replay", location, id, location.IsFile());
}

}  // namespace assay
