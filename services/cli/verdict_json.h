// Verdicts as --json writes them.
#pragma once

#include <string>

#include "assay/v1/verdict.pb.h"

namespace assay::cli {

// One line, with the fields of verdict.proto under their own names. Enums go by their short names.
// What is absent or unspecified is null. Seeds, NaN and the infinities are strings, since not every
// JSON reader can hold them as numbers.
std::string AsJsonLine(const v1::Verdict& verdict);

}  // namespace assay::cli
