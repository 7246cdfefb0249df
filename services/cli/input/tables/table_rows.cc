#include "cli/input/tables/table_rows.h"

#include <spdlog/fmt/fmt.h>

#include "base/errors.h"
#include "cli/files/json_lines.h"
#include "cli/files/python_program.h"

namespace assay::cli {

namespace {

// `python` is as for RunPython.
void ReadParquetRows(const InputFile& file, const std::string& python, const RowSink& sink) {
  const PythonProgram program{
      .purpose = file.name + ": Parquet",
      .code =
#include "parquet_rows.inc"
          , .arguments = {file.name}, .input_path = file.path, .package = "pyarrow"};
  std::vector<std::string> names;
  int64_t count = 0;
  RunPython(program, python, file.stop, [&](const std::string& line) {
    const Json values = ParseJson(line, {.hint = "pyarrow wrote it"});
    if (count++ == 0) values.get_to(names);
    return count == 1 || sink.take({NamedCells(names, values.get<Json::array_t>()),
                                    fmt::format("{} (row {})", file.name, count - 1)});
  });
}

}  // namespace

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
