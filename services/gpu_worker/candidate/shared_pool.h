// Device memory for PyTorch's allocator that comes from the shared window while that lasts. A timed
// call's outputs are then in the judge's reach without a copy, whose time could not be told from
// the call's own.
#pragma once

#include <ATen/core/Tensor.h>

namespace assay::runner {

// `bytes` must stay mapped from now on.
void SetSharedPool(const at::Tensor& bytes);

// With the signatures of a pluggable allocator's two functions.
void* TakeFromSharedPool(size_t bytes, int device, void* stream);
void ReturnToSharedPool(void* memory, size_t bytes, int device, void* stream);

}  // namespace assay::runner
