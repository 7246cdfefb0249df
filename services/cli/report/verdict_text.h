// One verdict in full, for a person.
#pragma once

#include <string>

#include "cli/source/source.h"
#include "cli/terminal/terminal.h"

namespace assay::cli {

// `location` is where it was read, for the command that replays it.
std::string DescribeVerdict(const v1::Verdict& verdict, const Location& location, Style style);

}  // namespace assay::cli
