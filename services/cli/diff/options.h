// What `assay diff` compares, and how.
#pragma once

namespace assay::cli {

struct DiffOptions {};

}  // namespace assay::cli
