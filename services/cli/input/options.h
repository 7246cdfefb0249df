// What a user says about files whose layout does not speak for itself.
#pragma once

namespace assay::cli {

struct InputOptions {};

}  // namespace assay::cli
