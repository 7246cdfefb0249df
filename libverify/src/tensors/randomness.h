// Seeds and the random data drawn from them.
#pragma once

#include <string_view>

#include "tensors/tensors.h"

namespace assay::verify {

// One way: the result tells nothing of `seed`, nor of what another label gives.
uint64_t DeriveSeed(uint64_t seed, std::string_view label);

// Leaves PyTorch's default generators alone. Tensors are fp64 unless they hold indices.
class Randomness {
 public:
  Randomness(uint64_t seed, at::Device device);

  at::Tensor Uniform(at::IntArrayRef shape, double low, double high);
  at::Tensor Normal(at::IntArrayRef shape);
  // Each element is 1 or -1.
  at::Tensor Signs(at::IntArrayRef shape);
  // Each element is in [0, bound).
  at::Tensor Indices(at::IntArrayRef shape, int64_t bound);

 private:
  at::Device device_;
  at::Generator generator_;
};

}  // namespace assay::verify
