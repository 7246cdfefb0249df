// The rows of a Parquet file, one at a time.
#pragma once

#include "cli/input/input_file.h"
#include "cli/input/row.h"

namespace assay::cli {

// Runs parquet_rows.py in the first Python that has pyarrow, of `python` (which may be empty), the
// build's, and python3 on the PATH. Throws InputError with file and cause.
void ReadParquetRows(InputFile& file, const std::string& python, const TakeRow& take);

}  // namespace assay::cli
