// A verdict's measured times, in words.
#pragma once

#include <string>

#include "assay/v1/verdict.pb.h"

namespace assay::cli {

// Such as "1.52x (1.50 to 1.55): 198 us a call, against 301 us".
std::string DescribeTiming(const v1::Timing& timing);

// Such as "start 0.1 s, compile 0.7 s". Stages that took no time are left out.
std::string DescribeStages(const v1::Stages& stages);

}  // namespace assay::cli
