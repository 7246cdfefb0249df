#include "cli/input/json_rows.h"

#include <spdlog/fmt/fmt.h>

#include "cli/json_lines.h"
#include "common/errors.h"
#include "common/text.h"

namespace assay::cli {
namespace {

constexpr LineFormat kPairObjects{.hint = "each record must be one JSON object"};

// Finds where an object ends, and leaves all else to the parser.
class ObjectScanner {
 public:
  // Also true where the object is surely broken, lest it swallow the rest of the file.
  bool EndsAt(char byte) {
    if (quoted_) {
      if (!escaped_ && byte == '"') quoted_ = false;
      escaped_ = !escaped_ && byte == '\\';
      return byte == '\n';
    }
    if (std::isspace(static_cast<unsigned char>(byte)) != 0) return false;
    const char before = std::exchange(last_, byte);
    quoted_ = byte == '"';
    if (byte == '{') return ++depth_ > 1 && before != ':' && before != ',' && before != '[';
    return byte == '}' && --depth_ == 0;
  }

  [[nodiscard]] bool is_closed() const { return depth_ == 0; }

 private:
  int64_t depth_ = 0;
  char last_ = 0;
  bool quoted_ = false;
  bool escaped_ = false;
};

InputRow ReadObject(ByteReader& bytes) {
  const int64_t line = bytes.line();
  ObjectScanner scanner;
  std::string text;
  for (bool ended = false; !ended && !bytes.Peek().empty();) {
    const std::string_view next = bytes.Peek();
    size_t count = 0;
    while (!ended && count < next.size()) ended = scanner.EndsAt(next[count++]);
    text += next.substr(0, count);
    bytes.Skip(count);
  }
  const bool cut_off = !scanner.is_closed() && bytes.Peek().empty();
  try {
    return InputRow::Of(ParseObject(std::move(text), kPairObjects, line), bytes.PlaceOf(line));
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}{}", bytes.PlaceOf(line),
                                 cut_off ? "the file is cut off in this record: " : "",
                                 error.what()));
  }
}

// CUDA-L1 also publishes {"1": [row, ...], "2": ...}, in which the keys are levels.
std::vector<InputRow> RowsInside(const InputRow& outer, const IsKnownRow& is_known) {
  const auto is_object = [](const nlohmann::json& value) { return value.is_object(); };
  std::vector<InputRow> rows;
  for (const auto& [key, list] : outer.cells) {
    if (!list.is_array() || list.empty() || !std::all_of(list.begin(), list.end(), is_object) ||
        !is_known(InputRow::Of(list.front(), "")))
      continue;
    const bool is_level = key.find_first_not_of("0123456789") == std::string::npos;
    for (size_t i = 0; i < list.size(); ++i) {
      InputRow& row = rows.emplace_back(
          InputRow::Of(list[i], fmt::format("{} ({:?}[{}])", outer.place, key, i)));
      if (is_level && !row.Has("level_id")) row.cells.emplace_back("level_id", key);
    }
  }
  return rows;
}

}  // namespace

void ReadJsonRows(ByteReader& bytes, const IsKnownRow& is_known, const TakeRow& take) {
  constexpr size_t kQuotedCharacters = 20;
  bool in_array = false;
  for (int64_t count = 0, last_line = 0;;) {
    bytes.SkipSpace();
    const std::string_view next = bytes.Peek();
    if (next.empty() && !in_array) return;
    if (next.empty()) {
      throw InputError(bytes.PlaceOf(bytes.line()) +
                       ": the file is cut off before the \"]\" that ends its array");
    }
    if (next[0] == (in_array ? ']' : '[')) {
      in_array = !in_array;
      bytes.Skip(1);
    } else if (next[0] == ',') {
      bytes.Skip(1);
    } else if (next[0] == '{') {
      ++count;
      const bool shares_line = std::exchange(last_line, bytes.line()) == bytes.line();
      InputRow row = ReadObject(bytes);
      if (shares_line) row.place += fmt::format(" (record {})", count);
      const std::vector<InputRow> inside =
          is_known(row) ? std::vector<InputRow>() : RowsInside(row, is_known);
      if (!(inside.empty() ? take(row) : std::ranges::all_of(inside, std::cref(take)))) return;
    } else {
      throw InputError(
          fmt::format("{}: found {:?}; {}", bytes.PlaceOf(bytes.line()),
                      Clipped(next.substr(0, next.find_first_of("\r\n")), kQuotedCharacters),
                      kPairObjects.hint));
    }
  }
}

}  // namespace assay::cli
