#include <spdlog/fmt/fmt.h>

#include "base/errors.h"
#include "base/text.h"
#include "cli/files/json_lines.h"
#include "cli/input/tables/table_rows.h"

namespace assay::cli {
namespace {

constexpr LineFormat kPairObjects{.hint = "each record must be one JSON object"};

// Only finds where the object ends, or is surely broken, lest it swallow the rest of the file.
Json TakeObject(ByteReader& bytes) {
  const std::string place = bytes.place();
  const int64_t line = bytes.line();
  std::string text(1, bytes.Take());
  int64_t depth = 1;
  bool quoted = false;
  for (char before = '{'; depth > 0 && bytes.Peek() != EOF;) {
    const char byte = (text += bytes.Take()).back();
    if (byte == '\\' && bytes.Peek() != EOF) text += bytes.Take();
    if (quoted ? byte == '\n' : byte == '{' && before != ':' && before != ',' && before != '[')
      break;
    if (byte == '"') quoted = !quoted;
    if (!quoted && (byte == '{' || byte == '}')) depth += byte == '{' ? 1 : -1;
    if (byte > ' ') before = byte;
  }
  try {
    return ParseJson(text, kPairObjects, line);
  } catch (const InputError& error) {
    const bool cut_off = depth > 0 && bytes.Peek() == EOF;
    throw InputError(place + (cut_off ? ": the file is cut off in this record: " : ": ") +
                     error.what());
  }
}

}  // namespace

void ReadJsonRows(ByteReader bytes, const RowSink& sink) {
  bool in_array = false;
  // After one plain row, a record that lacks a column is faulty, whatever else it holds.
  bool has_plain_rows = false;
  for (int64_t count = 0, last_line = 0; bytes.PeekPastSpace() != EOF;) {
    std::string place = bytes.place();
    if (bytes.Peek() == ',' || bytes.Peek() == (in_array ? ']' : '[')) {
      if (bytes.Take() != ',') in_array = !in_array;
      continue;
    }
    if (bytes.Peek() != '{')
      throw InputError(fmt::format("{}: found {:?}; {}", place, Clipped(bytes.TakeLine(), 20),
                                   kPairObjects.hint));
    ++count;
    if (std::exchange(last_line, bytes.line()) == bytes.line())
      place += fmt::format(" (record {})", count);
    const Json record = TakeObject(bytes);
    const InnerRows rows = has_plain_rows ? InnerRows() : RowsInside({record, place}, sink);
    has_plain_rows = rows.empty();
    if (has_plain_rows && !sink.take({record, place})) return;
    for (const auto& [path, cells] : rows) {
      if (!sink.take({cells, fmt::format("{} ({})", place, path)})) return;
    }
  }
  if (in_array)
    throw InputError(bytes.place() + ": the file is cut off before the \"]\" that ends its array");
}

}  // namespace assay::cli
