// A verdict in a few lines for a generator's next prompt.
#pragma once

#include <string>

#include "assay/v1/verdict.pb.h"

namespace assay {

inline constexpr size_t kMaxFeedbackCharacters = 4000;

// Follows the verdict's `outcome`, `reason` and `policy`. It holds no seed, and names no cause that
// the findings do not.
std::string Feedback(const v1::Verdict& verdict);

}  // namespace assay
