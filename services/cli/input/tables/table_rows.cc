#include "cli/input/tables/table_rows.h"

#include "base/errors.h"

namespace assay::cli {
namespace {

constexpr size_t kSignatureBytes = 64;
// What users name by mistake, by its first bytes.
constexpr auto kOtherFormats = std::to_array<std::pair<std::string_view, const char*>>({
    {"\xFF\xFE", "is UTF-16; save it as UTF-8"},
    {"\xFE\xFF", "is UTF-16; save it as UTF-8"},
    {"PK\x03\x04", "is a workbook or a zip archive; save it as CSV, or unpack it"},
    {"\x28\xB5\x2F\xFD", "is packed with zstd; unpack it, or pipe it to the path -"},
    {"\xFD\x37zXZ", "is packed with xz; unpack it, or pipe it to the path -"},
    {"BZh9", "is packed with bzip2; unpack it, or pipe it to the path -"},
    {"```", "starts with a Markdown fence; remove it"},
    {"//", "starts with a comment, which neither JSON nor CSV has; remove it"},
    {"SQLite format 3", "is a database; to read its verdicts, use `assay results --db`"},
    {"version https://git-lfs", "is a Git LFS pointer; run `git lfs pull`"},
});

}  // namespace

void ReadRows(const InputFile& file, const InputOptions& options, const std::string& python,
              const TakeRow& take, const PassOver& pass_over) {
  const auto is_known = [&](const Json& cells) {
    return cells.is_object() && HasKnownColumns({cells}, options);
  };
  const auto take_in_place = [&](const InputRow& row) {
    try {
      return take(row);
    } catch (const InputError& error) {
      throw InputError(row.place + ": " + error.what());
    }
  };
  const RowSink sink{is_known, take_in_place, pass_over};
  std::string start;
  for (ByteReader bytes = file.Read(); bytes.Peek() != EOF && start.size() < kSignatureBytes;)
    start += bytes.Take();
  if (start.starts_with("PAR1")) return ReadParquetRows(file, python, sink);
  for (const auto& [signature, advice] : kOtherFormats) {
    if (start.starts_with(signature)) throw InputError(file.name + ":1: the file " + advice);
  }
  if (start.find('\0') != std::string::npos)
    throw InputError(file.name + ":1: not UTF-8 text, nor Parquet or gzip");
  const int first = file.Read().PeekPastSpace();
  if (first == '{' || first == '[' || first == EOF) return ReadJsonRows(file.Read(), sink);
  ReadCsvRows(file.Read(), sink);
}

}  // namespace assay::cli
