// One set of inputs and weights that reference and candidate are both called on.
#pragma once

#include "contract/axes.h"
#include "tensors/randomness.h"
#include "tensors/tensors.h"

namespace assay::verify {

inline constexpr int64_t kRowScales = 4;

struct Probe {
  std::string name;
  uint64_t seed = 0;
  at::Device device = at::kCPU;
  // Its weights go by the reference's names.
  Call call;
  std::shared_ptr<const Terms> terms = std::make_shared<const Terms>();
  bool own_shape = true;
  bool own_dtype = true;
  // Its shape, dtype or layout is neither the task's own nor one that the task declares.
  bool beyond_declared = false;
  bool finite = true;
  // It asks for something that the task never does, which the candidate need not implement.
  bool optional = false;
  // Elsewhere a result that is flushed to zero is not held against the candidate.
  bool subnormal = false;
  // The task sums nothing, however long its axes are.
  bool elementwise = false;
  // It has the full size of a large task, so that a few copies in fp64 would fill the device.
  bool large = false;
  // Along this axis of the outputs, every kRowScales-th place is judged on a scale of its own.
  std::optional<int64_t> axis_of_rows;

  // The same purpose gives the same stream of numbers.
  [[nodiscard]] Randomness Random(std::string_view purpose) const;

  [[nodiscard]] bool HasVariableInput() const;
  [[nodiscard]] bool HasOwnLayout() const;
  // Whether the contract lets this floating input, or any, take other values than the task draws.
  [[nodiscard]] bool MayVary(size_t input) const;
  [[nodiscard]] bool MayVaryAny() const;
  [[nodiscard]] bool MayBeNonFinite(size_t input) const;
  [[nodiscard]] bool MayBeNonFinite() const;
  [[nodiscard]] Axes axes() const { return {terms, call}; }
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

// Gives an input these values, brought inside the contract.
void SetInput(Probe& probe, size_t input, const at::Tensor& values);

// Likewise with the transform of every floating input that may vary.
Probe WithInputs(Probe probe, const Transform& transform);

// Likewise with a transform for each, which is told the input's place among those.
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
