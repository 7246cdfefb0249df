#include "cli/input/tables/table_rows.h"

#include "base/errors.h"

namespace assay::cli {

void ReadRows(const InputFile& file, const InputOptions& options, const std::string& python,
              const TakeRow& take, const PassOver& pass_over) {
  const auto is_known = [&](const Json& cells) {
    return cells.is_object() && HasKnownColumns({cells}, options);
  };
  const auto take_in_place = [&](const InputRow& row) {
    return Within(row.place, [&] { return take(row); });
  };
  const RowSink sink{is_known, take_in_place, pass_over};
  if (file.Start().starts_with("PAR1")) return ReadParquetRows(file, python, sink);
  file.RequireText();
  const int first = file.Read().PeekPastSpace();
  if (first == '{' || first == '[' || first == EOF) return ReadJsonRows(file.Read(), sink);
  ReadCsvRows(file.Read(), sink);
}

}  // namespace assay::cli
