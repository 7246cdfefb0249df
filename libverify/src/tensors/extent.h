// How large a floating output is, and how far the reference lies from the truth.
#pragma once

#include "tensors/tensors.h"

namespace assay::verify {

struct Extent {
  // Neither the truth nor the reference has a NaN or an infinity.
  bool all_finite = false;
  // The largest magnitudes among the finite ones: of the truth, and of the reference's error.
  double scale = 0;
  double reference_error = 0;
  // The two are finite in the same places, and have the same infinities.
  bool finite_alike = true;
};

// A right guess at whether all is finite spares a wait for the device.
Extent ExtentOf(const at::Tensor& reference, const at::Tensor& truth, bool likely_finite = true);

// The largest difference, as a lone fp64 element. It is not finite if any element is not.
at::Tensor LargestGap(const at::Tensor& values, const at::Tensor& truth);

}  // namespace assay::verify
