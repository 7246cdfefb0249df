// Keeps indices, lengths and offsets valid when a probe changes size.
#pragma once

#include "tensors/randomness.h"

namespace assay::verify {

// From the size of an axis that the integers must stay inside, to its new one.
using SizeChanges = std::map<int64_t, int64_t>;

// `taken` holds elements of `own`, in its new shape. Returns them inside the new sizes, and sorted,
// distinct or a permutation if `own` is. Absent if there are too few values for that.
std::optional<at::Tensor> Refitted(const at::Tensor& own, const at::Tensor& taken,
                                   const SizeChanges& changes, Randomness& random);

}  // namespace assay::verify
