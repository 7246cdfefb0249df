// A policy in words.
#pragma once

#include <string>

#include "assay/v1/verdict.pb.h"

namespace assay {

// Such as "strict", or "contract, waiving EXC-02". Printable.
std::string DescribePolicy(const v1::Policy& policy);

}  // namespace assay
