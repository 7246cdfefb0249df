#include "cli/input/conversation.h"

#include <spdlog/fmt/fmt.h>

#include <charconv>

#include "common/errors.h"
#include "common/text.h"

namespace assay::cli {
namespace {

using nlohmann::json;

// Chat APIs give either text or a list of parts.
std::optional<std::string> TextOfContent(const json& content) {
  if (content.is_null()) return "";
  if (content.is_string()) return content.get<std::string>();
  if (!content.is_array()) return std::nullopt;
  std::string text;
  for (const json& part : content) {
    if (part.contains("text") && part["text"].is_string()) text += part["text"].get<std::string>();
  }
  return text;
}

std::vector<std::string> TurnsAmong(const json& messages, const std::string& column) {
  const auto complaint = [&] {
    return InputError(fmt::format(
        R"(the field {:?} must be a JSON list of messages, each with "role" and "content")",
        column));
  };
  if (!messages.is_array()) throw complaint();
  std::vector<std::string> turns;
  for (const json& item : messages) {
    if (!item.is_object()) throw complaint();
    const InputRow message = InputRow::Of(item, "");
    if (!message.Has("role") || !message.Has("content")) throw complaint();
    if (Folded(message.TextAt("role")) != "assistant") continue;
    std::optional<std::string> text = TextOfContent(message.At("content"));
    if (!text) throw complaint();
    turns.push_back(std::move(*text));
  }
  return turns;
}

}  // namespace

std::optional<std::vector<std::string>> AssistantTurns(const InputRow& row,
                                                       const std::string& column) {
  const json& value = row.At(column);
  if (value.is_array()) return TurnsAmong(value, column);
  if (!value.is_string()) return std::nullopt;
  const auto& text = value.get_ref<const std::string&>();
  const std::string start = Folded(std::string_view(text).substr(0, 16));
  if (!start.starts_with("[{") && start != "[]") return std::nullopt;
  return TurnsAmong(json::parse(text, nullptr, /*allow_exceptions=*/false), column);
}

std::optional<int64_t> RoundIn(const InputRow& row, const std::string& column) {
  if (!row.Has(column) || IsNothing(row.At(column))) return std::nullopt;
  const std::string text = row.NameAt(column);
  int64_t round = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), round);
  const std::string_view rest(stop, text.data() + text.size());
  if (error == std::errc() && (rest.empty() || rest == ".0")) return round;
  throw InputError(
      fmt::format("the field {:?} must be a whole number, not {:?}", column, Clipped(text, 20)));
}

}  // namespace assay::cli
