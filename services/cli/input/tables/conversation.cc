// Candidates that are one turn of a conversation with a model.
#include "cli/input/tables/table_rows.h"

#include <re2/re2.h>
#include <spdlog/fmt/fmt.h>

#include "base/errors.h"
#include "base/text.h"
#include "cli/files/json_lines.h"

namespace assay::cli {
namespace {

// Chat APIs give either text or a list of parts, of which some may be the model's reasoning.
std::string TextOfMessage(const InputRow& message) {
  static const RE2 reasoning("reasoning|thinking");
  const Json& content = message.At("content");
  if (!content.is_array()) return content.is_null() ? "" : message.TextAt("content");
  std::string text;
  for (const Json& item : content) {
    const InputRow part{item};
    if (part.Has("type") && RE2::PartialMatch(part.At("type").dump(), reasoning)) continue;
    if (item.is_string()) text += item.get<std::string>();
    if (part.Has("text") && part.At("text").is_string()) text += part.TextAt("text");
  }
  return text;
}

std::vector<std::string> TurnsAmong(const Json& messages) {
  std::vector<std::string> turns;
  for (const Json& item : messages) {
    const InputRow message{item};
    if (Folded(message.TextAt("role")) == "assistant") turns.push_back(TextOfMessage(message));
  }
  return turns;
}

// Nothing if the column holds something other than a list of messages, or JSON text of one.
std::optional<std::vector<std::string>> AssistantTurns(const InputRow& row,
                                                       const std::string& column) {
  static const RE2 list_as_text(R"(^\s*\[\s*(\{|\]\s*$))");
  const Json& value = row.At(column);
  try {
    if (value.is_array()) return TurnsAmong(value);
    if (!value.is_string() || !RE2::PartialMatch(row.TextAt(column), list_as_text))
      return std::nullopt;
    return TurnsAmong(ParseJson(row.TextAt(column), {.hint = "write it with json.dumps"}));
  } catch (const InputError& error) {
    throw InputError(fmt::format(
        R"(the field {:?} must be a JSON list of messages, each with "role" and "content": {})",
        column, error.what()));
  }
}

std::optional<int64_t> RoundIn(const InputRow& row, const std::string& column) {
  static const RE2 whole(R"((-?\d+)(?:\.0)?)");
  if (row.Lacks(column)) return std::nullopt;
  if (int64_t round = 0; RE2::FullMatch(row.NameAt(column), whole, &round)) return round;
  throw InputError(fmt::format("the field {:?} must be a whole number, not {:?}", column,
                               Clipped(row.NameAt(column), 20)));
}

}  // namespace

RoundCount CountRounds(const Layout& layout, const std::function<void(const TakeRow&)>& read_rows) {
  bool has_zero = false;
  bool has_last = false;
  try {
    read_rows([&](const InputRow& row) {
      const std::optional<int64_t> round = RoundIn(row, layout.round);
      const auto turns = AssistantTurns(row, layout.candidate);
      if (!round || !turns || turns->empty()) return true;
      has_zero |= *round == 0;
      has_last = *round == std::ssize(*turns);
      return !has_last;
    });
  } catch (const InputError&) {  // The main pass will report it in its turn.
  }
  return {.first = has_zero && !has_last ? 0 : 1, .is_sure = has_last};
}

std::optional<std::string> ReplyIn(const InputRow& row, const Layout& layout,
                                   const std::function<int()>& first_round) {
  const auto turns = AssistantTurns(row, layout.candidate);
  if (!turns) return row.TextAt(layout.candidate);
  if (turns->empty()) return std::nullopt;
  const std::optional<int64_t> round = RoundIn(row, layout.round);
  const int64_t index = round && *round >= 0 ? *round - first_round() : -1;
  if (index < std::ssize(*turns)) return index < 0 ? turns->back() : (*turns)[index];
  throw InputError(fmt::format("{:?} is {}, but the assistant has only {} turns", layout.round,
                               *round, turns->size()));
}

}  // namespace assay::cli
