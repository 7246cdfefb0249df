// Device memory with nothing mapped at either end, so that a stray load faults.
#pragma once

#include <ATen/core/Tensor.h>

namespace assay::runner {

// A verify::FencedMemory. What is released is kept for later calls.
at::Tensor TakeFenced(int64_t bytes, at::Device device);

}  // namespace assay::runner
