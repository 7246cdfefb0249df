// Results in words, for a person.
#pragma once

#include <string>

#include "cli/terminal/terminal.h"
#include "verdict/rates/statistics.h"
#include "verdict/views/location.h"

namespace assay::cli {

// One verdict in full. `location` is where it was read, for the command that replays it.
std::string DescribeVerdict(const v1::Verdict& verdict, const Location& location, Style style);

std::string ReportAsText(const Statistics& statistics);
std::string ReportAsMarkdown(const Statistics& statistics);

}  // namespace assay::cli
