// What `assay status` prints.
#pragma once

#include <functional>

#include "assay/v1/audit_service.pb.h"

namespace assay::cli {

std::string DescribeStatus(const v1::GetStatusResponse& status,
                           const std::function<std::string(const v1::Device&)>& more_about);

// Such as "NVIDIA H200, 140 GiB, nvcc, 16 slots".
std::string DescribeAbilities(const v1::Device& device);

}  // namespace assay::cli
