// How far the truth moves when the inputs move by no more than rounding would move them.
#pragma once

#include "probe/oracle.h"

namespace assay::verify {

// Nudges inputs and parameters by up to `ulps` and divides the truth's response by that, so that a
// step within the candidate's allowance shows as well as a slope.
void MeasureMovement(Oracle& oracle, const Probe& probe, double ulps, Expectation& expectation);

}  // namespace assay::verify
