// What `assay status` prints.
#pragma once

#include "assay/v1/audit_service.pb.h"

namespace assay::cli {

std::string DescribeStatus(const v1::GetStatusResponse& status);

// Such as "NVIDIA H200, 140 GiB, nvcc, 16 slots".
std::string DescribeAbilities(const v1::Device& device);

}  // namespace assay::cli
