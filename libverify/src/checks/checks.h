// What each file of this folder is written against.
#pragma once

#include "trial/trial.h"

// Ends a check's file, and is all that the build needs to find it. `turn` is its place when the
// likeliest go first: those that grade a failure's reward or compile nothing new, then by how often
// real kernels fail them.
// `duty` completes "A right kernel ...", for feedback to quote.
#define ASSAY_CHECK(function, id, turn, title, duty) \
  static_assert(std::is_invocable_v<decltype(function), Trial&>)

namespace assay::verify {

inline constexpr const char* kNoFloatingInput =
    "the task has no floating-point input that may be varied";

}  // namespace assay::verify
