#include <spdlog/fmt/fmt.h>

#include "cli/files/json_lines.h"
#include "cli/files/python_program.h"
#include "cli/input/tables/table_rows.h"

namespace assay::cli {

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

}  // namespace assay::cli
