#include "cli/input/table_rows.h"

#include "cli/input/csv_rows.h"
#include "cli/input/json_rows.h"
#include "cli/input/layout.h"
#include "cli/input/parquet_rows.h"
#include "common/errors.h"

namespace assay::cli {
namespace {

struct OtherFormat {
  std::string_view signature;
  const char* advice;
};

constexpr size_t kSignatureBytes = 64;
constexpr auto kOtherFormats = std::to_array<OtherFormat>({
    {"\xFF\xFE", "the file is UTF-16; save it as UTF-8"},
    {"\xFE\xFF", "the file is UTF-16; save it as UTF-8"},
    {"PK\x03\x04", "the file is a workbook or a zip archive; save it as CSV, or unpack it"},
    {"\x28\xB5\x2F\xFD", "the file is packed with zstd; unpack it, or pipe it to the path -"},
    {"\xFD\x37zXZ", "the file is packed with xz; unpack it, or pipe it to the path -"},
    {"BZh9", "the file is packed with bzip2; unpack it, or pipe it to the path -"},
    {"```", "the file starts with a Markdown fence; remove it"},
    {"//", "the file starts with a comment, which neither JSON nor CSV has; remove it"},
    {"SQLite format 3", "the file is a database; to read its verdicts, use `assay results --db`"},
    {"version https://git-lfs", "the file is a Git LFS pointer; run `git lfs pull`"},
});

}  // namespace

void ReadRows(InputFile& file, const InputOptions& options, const std::string& python,
              const TakeRow& take) {
  const IsKnownRow is_known = [&](const InputRow& row) { return HasKnownColumns(row, options); };
  const TakeRow take_in_place = [&](const InputRow& row) {
    try {
      return take(row);
    } catch (const InputError& error) {
      throw InputError(row.place + ": " + error.what());
    }
  };
  ByteReader bytes = file.Read();
  const std::string_view start = bytes.Peek(kSignatureBytes);
  if (start.starts_with("PAR1")) return ReadParquetRows(file, python, take_in_place);
  for (const OtherFormat& other : kOtherFormats) {
    if (start.starts_with(other.signature))
      throw InputError(bytes.PlaceOf(1) + ": " + other.advice);
  }
  if (start.substr(0, kSignatureBytes).find('\0') != std::string_view::npos)
    throw InputError(bytes.PlaceOf(1) + ": not UTF-8 text, nor Parquet or gzip");
  bytes.SkipSpace();
  const std::string_view first = bytes.Peek().substr(0, 1);
  if (first.empty()) return;
  if (first == "{" || first == "[") return ReadJsonRows(bytes, is_known, take_in_place);
  // From the start again, since a leading tab is an empty cell.
  ByteReader whole = file.Read();
  ReadCsvRows(whole, is_known, take_in_place);
}

}  // namespace assay::cli
