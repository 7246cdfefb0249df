// Gets a call's inputs ready for a module.
#pragma once

#include "assay/verify/local_kernel.h"

namespace assay::verify {

// Keeps the strides even where they overlap or leave gaps.
at::Tensor CopyWithStrides(const at::Tensor& tensor);

// Copies of the inputs, placed as the call asks. The module has had its rehearsal on them.
// With `one_stream` the device is waited for less often.
Arguments StageInputs(const Call& call, Module& module, at::Device device, bool one_stream);

// What comes back of an output under Call::enlarged: elements from all over it, with the last.
at::Tensor Thinned(const at::Tensor& output);

}  // namespace assay::verify
