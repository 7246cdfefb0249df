// The rows of a CSV file, one at a time.
#pragma once

#include "cli/input/input_file.h"
#include "cli/input/row.h"

namespace assay::cli {

// The header is the first line that has known columns when split at commas, semicolons, tabs or
// bars. If none near the top has, `take` gets the likeliest line as a row of empty cells. Throws
// InputError with file, line and cause.
void ReadCsvRows(ByteReader& bytes, const IsKnownRow& is_known, const TakeRow& take);

}  // namespace assay::cli
