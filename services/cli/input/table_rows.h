// The rows of a file in whichever format it has.
#pragma once

#include "cli/input/input_file.h"
#include "cli/input/options.h"
#include "cli/input/row.h"

namespace assay::cli {

// `python` is as for ReadParquetRows. Throws InputError with file, line and cause, and puts the
// row's place before any that `take` throws.
void ReadRows(InputFile& file, const InputOptions& options, const std::string& python,
              const TakeRow& take);

}  // namespace assay::cli
