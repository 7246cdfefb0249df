// The test that the field uses: five draws, one shape, allclose at 1e-2. A task that lists its
// cases has each drawn once instead, and brings its own tolerance.
#pragma once

#include "trial/examiner.h"

namespace assay::verify {

// The probe that the candidate answers before any other.
inline constexpr const char* kFirstDraw = "loose-test/0";

struct LooseResult {
  bool accepted = false;
  // The draw on which the candidate's call failed, if one did, and how.
  std::optional<Probe> probe;
  Reply reply;
};

// Both modules must be freshly built. No weights are copied, and state carries from call to call.
LooseResult RunLooseTest(Examiner& examiner, Observer& observer);

}  // namespace assay::verify
