// Runs a module under autograd.
#pragma once

#include <vector>

#include "assay/verify/local_kernel.h"

namespace assay::verify {

// Returns what Call::autograd asks for. `inputs` are the caller's to give away.
std::vector<at::Tensor> ForwardWithAutograd(Module& module, Arguments inputs, const Call& call,
                                            Reply& reply);

}  // namespace assay::verify
