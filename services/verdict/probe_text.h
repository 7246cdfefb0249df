// A probe in words.
#pragma once

#include <string>

#include "assay/v1/verdict.pb.h"

namespace assay {

// Such as "LAY-01/transposed on float32[4, 8] with strides (1, 4)". Printable, and without the
// seed.
std::string DescribeProbe(const v1::Probe& probe);

}  // namespace assay
