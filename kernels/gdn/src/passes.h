// The build compiles passes.cuh once for each pair of template arguments, so that they can be side
// by side.
#pragma once

#include "problem.h"
#include "types.h"

namespace assay::gdn {

template <typename Element, bool kChannelDecay>
void LaunchPass(const Problem& problem, bool is_backward);

template <typename Element>
void LaunchActivation(const Activation& call);

}  // namespace assay::gdn
