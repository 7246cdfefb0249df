// Policies as users name them.
#pragma once

#include <string>

#include "assay/v1/verdict.pb.h"

namespace assay::cli {

// "contract", "strict", "task", or a JSON file with the fields of assay.v1.Policy. Throws
// InputError.
v1::Policy ReadPolicy(const std::string& name);

}  // namespace assay::cli
