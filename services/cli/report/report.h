// A batch's statistics, written out.
#pragma once

#include <string>

#include "verdict/rates/statistics.h"

namespace assay::cli {

std::string ReportAsText(const Statistics& statistics);
std::string ReportAsMarkdown(const Statistics& statistics);

}  // namespace assay::cli
