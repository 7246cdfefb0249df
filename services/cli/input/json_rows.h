// The rows of a JSON file, one at a time.
#pragma once

#include "cli/input/input_file.h"
#include "cli/input/row.h"

namespace assay::cli {

// Reads objects one after another, in arrays or not, however they are spread over lines. An object
// that is no known row, but holds lists of them, stands for those; only such a one is held whole.
// Throws InputError with file, line and cause.
void ReadJsonRows(ByteReader& bytes, const IsKnownRow& is_known, const TakeRow& take);

}  // namespace assay::cli
