// One set of inputs and weights that reference and candidate are both called on.
#pragma once

#include "assay/verify/kernel.h"
#include "tensors/randomness.h"
#include "tensors/tensors.h"

namespace assay::verify {

struct Probe {
  std::string name;
  uint64_t seed = 0;
  at::Device device = at::kCPU;
  // Its weights go by the reference's names.
  Call call;
  bool own_shape = true;
  bool finite = true;
  // It asks for something that the task never does, which the candidate need not implement.
  bool optional = false;
  // Elsewhere a result that is flushed to zero is not held against the candidate.
  bool subnormal = false;
  // The task sums nothing, however long its axes are.
  bool elementwise = false;
  // It has the full size of a large task, so that a few copies in fp64 would fill the device.
  bool large = false;

  // The same purpose gives the same stream of numbers.
  [[nodiscard]] Randomness Random(std::string_view purpose) const;

  [[nodiscard]] bool HasVariableInput() const;
  [[nodiscard]] bool HasOwnLayout() const;
  [[nodiscard]] bool MayBeRefused() const {
    return !own_shape || call.setup.dtype || !HasOwnLayout();
  }
  // The same call, in no special circumstances.
  [[nodiscard]] Probe Plain() const;
  [[nodiscard]] ProbeRecord Record() const;
};

// Whether both ask only for outputs, in no special circumstances, on the very same tensors.
bool AreSameAndPlain(const Call& left, const Call& right);

// What Call::reply_with_state asks for, as it is before the call. Inputs are named by number.
std::vector<Weight> StateOf(const Probe& probe);

// Takes and returns fp64 values of one shape. It is given a large tensor piece by piece.
using Transform = std::function<at::Tensor(const at::Tensor&)>;

// The result, rounded to the original's dtype and laid out like it.
at::Tensor Transformed(const at::Tensor& original, const Transform& transform);

// Applies the transform to every floating input. Integers and booleans stay as they are.
Probe WithInputs(Probe probe, const Transform& transform);

// Likewise with a transform for each, which is told the input's place among the floating ones.
Probe WithEachInput(Probe probe,
                    const std::function<at::Tensor(const at::Tensor&, int)>& transform);

// Scales every floating input, and gives each element a random sign.
Probe WithMixedSigns(const Probe& probe, double scale);

// Draws every boolean input anew, with about this share of it true.
Probe WithBooleans(Probe probe, double share);

// Converts the floating inputs and weights, and asks for a module in that dtype. Like
// `half()` it leaves plain attributes alone, but not in fp64, which is for the truth.
Probe WithDtype(Probe probe, at::ScalarType dtype);

// The power of two nearest to the values' root mean square, or 1 if they are all zero.
double TypicalMagnitude(const at::Tensor& values);

}  // namespace assay::verify
