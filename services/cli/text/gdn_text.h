// Checks of the GDN kernels, in words.
#pragma once

#include <string>
#include <vector>

#include "assay/v1/audit_service.pb.h"

namespace assay::cli {

// A row for each member, and then why any did not pass.
std::string DescribeGdnCheck(const std::vector<v1::Verdict>& verdicts);

// One line, or nothing if the device has had no check.
std::string DescribeGdnResults(const v1::Device& device);

}  // namespace assay::cli
