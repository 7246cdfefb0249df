#include "cli/input/csv_rows.h"

#include <csv.h>
#include <spdlog/fmt/fmt.h>

#include "cli/json_lines.h"
#include "common/errors.h"

namespace assay::cli {
namespace {

using Cells = std::vector<std::string>;

// Splits lines into cells, by RFC 4180.
class CsvParser {
 public:
  explicit CsvParser(char delimiter) {
    constexpr size_t kGrowthBytes = size_t{64} << 10;
    csv_init(&parser_, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL);
    csv_set_delim(&parser_, delimiter);
    csv_set_blk_size(&parser_, kGrowthBytes);
  }
  CsvParser(const CsvParser&) = delete;
  CsvParser& operator=(const CsvParser&) = delete;
  ~CsvParser() { csv_free(&parser_); }

  // Returns false if a quote is out of place.
  bool Feed(std::string_view line) {
    const auto add_cell = [](void* text, size_t size, void* self) {
      static_cast<CsvParser*>(self)->cells_.emplace_back(static_cast<char*>(text), size);
    };
    const auto end_row = [](int, void* self) { static_cast<CsvParser*>(self)->has_row_ = true; };
    const auto parse = [&](std::string_view text) {
      return csv_parse(&parser_, text.data(), text.size(), add_cell, end_row, this) == text.size();
    };
    return parse(line) && (line.ends_with('\n') || parse("\n"));
  }

  // Nothing while a quoted cell is open.
  std::optional<Cells> TakeCells() {
    if (!std::exchange(has_row_, false)) return std::nullopt;
    return std::exchange(cells_, {});
  }

 private:
  csv_parser parser_{};
  Cells cells_;
  bool has_row_ = false;
};

struct Header {
  Cells names;
  char delimiter = ',';
  int64_t line = 1;
  bool is_known = false;
};

InputRow RowOf(const Cells& names, Cells cells, std::string place) {
  InputRow row{.place = std::move(place)};
  for (size_t i = 0; i < std::min(names.size(), cells.size()); ++i)
    row.cells.emplace_back(names[i], std::move(cells[i]));
  return row;
}

// With `starts_row`, it drops a byte-order mark.
bool ReadUtf8Line(ByteReader& bytes, std::string& line, bool starts_row) {
  const int64_t number = bytes.line();
  line.clear();
  if (!bytes.ReadLine(line)) return false;
  if (starts_row && line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
  if (!IsUtf8(line)) throw InputError(bytes.PlaceOf(number) + ": not UTF-8 text; save it as UTF-8");
  return true;
}

Header FindHeader(ByteReader& bytes, const IsKnownRow& is_known) {
  constexpr int kMostLinesAbove = 20;
  Header likeliest;
  std::string line;
  for (int64_t number = bytes.line(); number <= kMostLinesAbove && ReadUtf8Line(bytes, line, true);
       number = bytes.line()) {
    for (const char delimiter : {',', ';', '\t', '|'}) {
      CsvParser parser(delimiter);
      if (!parser.Feed(line)) continue;
      Header header{parser.TakeCells().value_or(Cells()), delimiter, number};
      header.is_known = is_known(RowOf(header.names, header.names, ""));
      if (header.is_known) return header;
      const bool first_table_line = likeliest.names.size() < 2 || likeliest.line == number;
      if (first_table_line && header.names.size() > likeliest.names.size()) likeliest = header;
    }
  }
  return likeliest;
}

// Nothing at the end of the file.
std::optional<Cells> ReadCells(ByteReader& bytes, CsvParser& parser, size_t columns) {
  const int64_t first = bytes.line();
  const auto complaint = [&](const std::string& cause) {
    return InputError(bytes.PlaceOf(first) + ": " + cause);
  };
  const auto is_filled = [](const std::string& cell) { return !cell.empty(); };
  std::string line;
  bool started = false;
  for (int64_t number = first; ReadUtf8Line(bytes, line, !started); ++number) {
    started = true;
    if (!parser.Feed(line)) {
      throw complaint(
          fmt::format("a quote is out of place on line {}; a cell with quotes in it must be "
                      "quoted, with its own "
                      "quotes doubled",
                      number));
    }
    std::optional<Cells> cells = parser.TakeCells();
    if (!cells) continue;
    if (std::ranges::none_of(*cells, is_filled)) return Cells();
    const std::string count =
        fmt::format("the header has {} columns, and this row {}", columns, cells->size());
    if (cells->size() < columns && !line.ends_with('\n'))
      throw complaint("the file is cut off: " + count);
    while (cells->size() > columns && cells->back().empty()) cells->pop_back();
    if (cells->size() > columns) throw complaint(count + "; code must be in quotes");
    return cells;
  }
  if (started) throw complaint("the file is cut off inside a quoted cell of this row");
  return std::nullopt;
}

}  // namespace

void ReadCsvRows(ByteReader& bytes, const IsKnownRow& is_known, const TakeRow& take) {
  const Header header = FindHeader(bytes, is_known);
  if (!header.is_known) {
    take(RowOf(header.names, Cells(header.names.size()), bytes.PlaceOf(header.line)));
    return;
  }
  CsvParser parser(header.delimiter);
  for (;;) {
    const int64_t line = bytes.line();
    std::optional<Cells> cells = ReadCells(bytes, parser, header.names.size());
    if (!cells) return;
    // Joined files repeat the header.
    if (cells->empty() || *cells == header.names) continue;
    if (!take(RowOf(header.names, std::move(*cells), bytes.PlaceOf(line)))) return;
  }
}

}  // namespace assay::cli
