// What a call of the reference costs. It is counted, not timed, so that a seed gives the same
// probes on any card.
#pragma once

#include "probe/probe.h"

namespace assay::verify {

// Does the work, and returns how many elements would take as long to probe as its matrix products,
// convolutions, attention and recurrent layers.
int64_t CostOfProductsIn(at::Device device, const std::function<void()>& work);

}  // namespace assay::verify
