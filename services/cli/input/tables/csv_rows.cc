#include <csv.h>
#include <spdlog/fmt/fmt.h>

#include "base/errors.h"
#include "base/text.h"
#include "cli/files/json_lines.h"
#include "cli/input/tables/table_rows.h"

namespace assay::cli {
namespace {

using Fields = std::vector<std::string>;

// Splits one row by RFC 4180.
class CsvRow {
 public:
  explicit CsvRow(char delimiter) {
    csv_init(&parser_, CSV_STRICT | CSV_REPALL_NL);
    csv_set_delim(&parser_, delimiter);
    csv_set_blk_size(&parser_, size_t{64} << 10);
  }
  CsvRow(const CsvRow&) = delete;
  CsvRow& operator=(const CsvRow&) = delete;
  ~CsvRow() { csv_free(&parser_); }

  // Returns false if a quote is out of place.
  bool Feed(std::string line) {
    const auto add = [](void* text, size_t size, void* self) {
      static_cast<CsvRow*>(self)->fields.emplace_back(static_cast<char*>(text), size);
    };
    const auto end = [](int, void* self) { static_cast<CsvRow*>(self)->is_whole = true; };
    if (!line.ends_with('\n')) line += '\n';
    return csv_parse(&parser_, line.data(), line.size(), add, end, this) == line.size();
  }

  Fields fields;
  bool is_whole = false;

 private:
  csv_parser parser_{};
};

Json CellsOf(const Fields& names, const Fields& fields) {
  return NamedCells(names, Json::array_t(fields.begin(), fields.end()));
}

std::string TakeUtf8Line(ByteReader& bytes, bool starts_row) {
  const std::string place = bytes.place();
  std::string line = bytes.TakeLine();
  if (!IsUtf8(line)) throw InputError(place + ": not UTF-8 text; save it as UTF-8");
  return starts_row && line.starts_with(kByteOrderMark) ? line.substr(kByteOrderMark.size()) : line;
}

Fields TakeFields(ByteReader& bytes, char delimiter, size_t columns) {
  const std::string place = bytes.place();
  CsvRow row(delimiter);
  std::string line;
  while (!row.is_whole) {
    if (bytes.Peek() == EOF) throw InputError(place + ": the file is cut off inside a quoted cell");
    const int64_t number = bytes.line();
    line = TakeUtf8Line(bytes, line.empty());
    if (row.Feed(line)) continue;
    throw InputError(fmt::format(
        "{}: a quote is out of place on line {}; quote the cell, and double its own quotes", place,
        number));
  }
  if (std::ranges::all_of(row.fields, &std::string::empty)) return {};
  if (row.fields.size() < columns && !line.ends_with('\n'))
    throw InputError(place + ": the file is cut off in this row");
  while (row.fields.size() > columns && row.fields.back().empty()) row.fields.pop_back();
  return std::move(row.fields);
}

void ReadBelowHeader(ByteReader& bytes, char delimiter, Fields names, const RowSink& sink) {
  const auto has_lines = [](const std::string& field) {
    return field.find('\n') != std::string::npos;
  };
  while (bytes.Peek() != EOF) {
    const std::string place = bytes.place();
    const Fields fields = TakeFields(bytes, delimiter, names.size());
    // Each of several joined files has its header.
    if (std::ranges::none_of(fields, has_lines) && sink.is_known(CellsOf(fields, fields))) {
      names = fields;
    } else if (fields.size() > names.size()) {
      throw InputError(
          fmt::format("{}: the header has {} columns, and this row {}; code must be in quotes",
                      place, names.size(), fields.size()));
    } else if (!fields.empty() && !sink.take({CellsOf(names, fields), place})) {
      return;
    }
  }
}

}  // namespace

void ReadCsvRows(ByteReader bytes, const RowSink& sink) {
  constexpr int kMostLinesAbove = 20;
  Fields likeliest;
  std::string likeliest_place = bytes.place();
  while (bytes.line() <= kMostLinesAbove && bytes.Peek() != EOF) {
    const std::string place = bytes.place();
    const std::string line = TakeUtf8Line(bytes, true);
    for (const char delimiter : {',', ';', '\t', '|'}) {
      CsvRow row(delimiter);
      if (!row.Feed(line) || !row.is_whole) continue;
      if (sink.is_known(CellsOf(row.fields, row.fields)))
        return ReadBelowHeader(bytes, delimiter, row.fields, sink);
      if (row.fields.size() > likeliest.size() &&
          (likeliest.size() < 2 || likeliest_place == place))
        std::tie(likeliest, likeliest_place) = std::tie(row.fields, place);
    }
  }
  sink.take({CellsOf(likeliest, likeliest), likeliest_place});
}

}  // namespace assay::cli
