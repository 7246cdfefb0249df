#include "compare/movement.h"

#include "tensors/pieces.h"

namespace assay::verify {
namespace {

// Moves each element by `steps(shape)` of its ulps, and leaves it in fp64 if `widen`.
Probe Nudged(const Probe& probe, const Expectation& expectation, bool widen,
             const std::function<at::Tensor(at::IntArrayRef)>& steps) {
  // Zeros often mean "masked", so they move only where an index may depend on ties among them.
  const bool move_zeros =
      std::any_of(expectation.truth.begin(), expectation.truth.end(), MayBeIndices);
  Probe nudged = probe;
  const auto nudge = [&](at::Tensor& tensor) {
    if (!IsVariable(tensor)) return;
    const FloatFormat format = FormatOf(tensor.scalar_type());
    tensor = ByPieces({tensor}, [&](const Piece& piece) {
      const at::Tensor values = piece[0].to(at::kDouble);
      at::Tensor ulp = (values.nan_to_num(0, 0, 0).abs_() * format.epsilon)
                           .clamp_min_(format.SmallestSubnormal());
      if (!move_zeros) ulp.masked_fill_(values == 0, 0);
      const at::Tensor moved = values + ulp * steps(values.sizes());
      return widen ? moved : moved.to(piece[0].scalar_type());
    });
  };
  for (at::Tensor& input : nudged.call.inputs.tensors) nudge(input);
  for (at::Tensor& cotangent : nudged.call.cotangents) nudge(cotangent);
  for (Weight& weight : nudged.call.weights) {
    if (weight.role == Weight::Role::kParameter) nudge(weight.value);
  }
  return widen ? WithDtype(nudged, at::kDouble) : nudged;
}

// Integers become floats, each raised by a small fraction that rises or falls with its place. The
// two differ in nothing but which of equal elements is the larger.
Probe WithTiesBroken(Probe probe, bool rising) {
  constexpr double kLargestFraction = 1e-3;
  for (at::Tensor& input : probe.call.inputs.tensors) {
    if (!IsInteger(input)) continue;
    const at::Tensor places = at::full_like(input, 1, at::kDouble).flatten().cumsum(0);
    const at::Tensor fractions = places * (kLargestFraction / static_cast<double>(input.numel()));
    input = input + (rising ? fractions : fractions.flip(0)).view(input.sizes());
  }
  return probe;
}

void MeasureTiesAmongIntegers(Oracle& oracle, const Probe& probe, Expectation& expectation) {
  const Reply rising =
      oracle.InCanonicalForm(probe, oracle.RunReference(WithTiesBroken(probe, true)));
  const Reply falling =
      oracle.InCanonicalForm(probe, oracle.RunReference(WithTiesBroken(probe, false)));
  if (!SameShapes(rising, expectation.truth) || !SameShapes(falling, expectation.truth)) return;
  for (size_t i = 0; i < rising.outputs.size(); ++i) {
    // What was computed from the integers' values has become a float with them.
    if (!MayBeIndices(rising.outputs[i].value)) continue;
    expectation.movement[i] += Distance(rising.outputs[i].value, falling.outputs[i].value);
  }
}

// Such ties may come about in the reference, where no nudge of its inputs parts them: among
// probabilities that have underflowed, for one.
void MeasureTiesInSorts(Oracle& oracle, Probe probe, Expectation& expectation) {
  probe.call.other_ties = true;
  const Reply other = oracle.InCanonicalForm(probe, oracle.RunReference(probe));
  for (size_t i = 0; SameShapes(other, expectation.truth) && i < other.outputs.size(); ++i)
    expectation.movement[i] +=
        Distance(other.outputs[i].value, expectation.reference.outputs[i].value);
}

}  // namespace

void MeasureMovement(Oracle& oracle, const Probe& probe, double ulps, Expectation& expectation) {
  // Beside the truth of a large task there is no room for another run in fp64.
  const bool widen = expectation.truth_is_fp64 && !probe.large;
  expectation.movement.clear();
  for (const at::Tensor& truth : expectation.truth) {
    expectation.movement.push_back(
        at::zeros_like(AsReal(truth), probe.large ? at::kFloat : at::kDouble));
  }
  // Each nudge is also made in reverse, so that one of the two crosses any step or tie.
  for (const bool full_steps : {false, true}) {
    for (const double direction : {ulps, -ulps}) {
      Randomness random = probe.Random("nudge");
      const Reply moved = oracle.InCanonicalForm(
          probe, oracle.RunReference(Nudged(probe, expectation, widen, [&](at::IntArrayRef shape) {
            return (full_steps ? random.Signs(shape) : random.Uniform(shape, -1, 1)) * direction;
          })));
      if (!SameShapes(moved, expectation.truth)) continue;
      for (size_t i = 0; i < moved.outputs.size(); ++i) {
        const at::Tensor& unmoved =
            widen ? expectation.truth[i] : expectation.reference.outputs[i].value;
        ForEachPiece(
            {expectation.movement[i], AsReal(moved.outputs[i].value), AsReal(unmoved)},
            [ulps](const Piece& piece) {
              piece[0].clamp_min_((Distance(piece[1], piece[2]) / ulps).to(piece[0].dtype()));
            });
      }
    }
  }
  if (probe.terms->used.ties == "any") MeasureTiesInSorts(oracle, probe, expectation);
  if (!probe.HasVariableInput() && probe.terms->used.ties != "first" &&
      std::any_of(expectation.truth.begin(), expectation.truth.end(), MayBeIndices)) {
    MeasureTiesAmongIntegers(oracle, probe, expectation);
  }
}

}  // namespace assay::verify
