// Makes pairs of the rows of JSON, CSV and Parquet.
#pragma once

#include "cli/input/batch/batch_builder.h"

namespace assay::cli {

// The content tells the format. `python` is as for ReadParquetRows. Throws InputError with file,
// line and cause.
void AddTable(const std::string& path, const std::string& python, BatchBuilder& batch);

}  // namespace assay::cli
