// Where verdicts are written in other formats than JSON.
#pragma once

namespace assay::cli {

struct ExportOptions {};

}  // namespace assay::cli
