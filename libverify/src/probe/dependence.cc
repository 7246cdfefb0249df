#include "probe/dependence.h"

#include <c10/util/accumulate.h>

#include <limits>

#include "tensors/pieces.h"

namespace assay::verify {
namespace {

// With fewer, a random half of the places may miss what one of them depends on.
constexpr int64_t kFewestPlaces = 256;

bool SameInputs(const Probe& left, const Probe& right) {
  const std::vector<at::Tensor>& ours = left.call.inputs.tensors;
  const std::vector<at::Tensor>& theirs = right.call.inputs.tensors;
  return std::equal(ours.begin(), ours.end(), theirs.begin(), theirs.end(),
                    [](const at::Tensor& one, const at::Tensor& two) { return one.equal(two); });
}

// By more than the reference's own rounding.
bool AnswersDiffer(const Expectation& own, const Expectation& other) {
  if (!SameShapes(other.reference, own.truth)) return true;
  for (size_t i = 0; i < own.truth.size(); ++i) {
    const at::Tensor& reference = own.reference.outputs[i].value;
    double noise = std::max(Scale(Distance(reference, own.truth[i])),
                            Scale(Distance(other.reference.outputs[i].value, other.truth[i])));
    if (reference.is_floating_point()) {
      noise = std::max(noise, FormatOf(reference.scalar_type()).epsilon * Scale(reference));
    }
    if (Any(Distance(other.truth[i], own.truth[i]) > noise)) return true;
  }
  return false;
}

// What a count of zeros, a test of equality or of NaN, or an `any` needs to give another answer.
std::vector<Probe> SpecialInputs(Oracle& oracle) {
  const Probe drawn = oracle.Draw("survey/special", Size::kSmall);
  if (!drawn.MayVaryAny()) {
    return {WithBooleans(drawn, 0), WithBooleans(drawn, 1)};
  }
  Randomness random = drawn.Random("places");
  const auto half_replaced = [&](double value) {
    return WithInputs(drawn, [&](const at::Tensor& x) {
      return x.masked_fill(random.Indices(x.sizes(), 2) == 0, value);
    });
  };
  return {half_replaced(0), half_replaced(std::numeric_limits<double>::quiet_NaN())};
}

bool IsFinite(const Expectation& expectation) {
  return std::none_of(expectation.truth.begin(), expectation.truth.end(),
                      [](const at::Tensor& truth) { return Any(~truth.isfinite()); });
}

}  // namespace

bool DependsOnInput(Oracle& oracle, const Probe& own_probe, const Expectation& own) {
  bool tried_other_inputs = false;
  // A clamp or a saturating activation can hide the input at the task's own scale.
  for (const double factor : {1.0, -1.0, 64.0, -64.0, 1.0 / 64, 4096.0, -4096.0}) {
    const Probe probe = WithInputs(oracle.Draw(c10::str("survey/", factor), Size::kSmall),
                                   [factor](const at::Tensor& values) { return values * factor; });
    const std::optional<Expectation> other = oracle.Expect(probe);
    if (!other) continue;
    if (AnswersDiffer(own, *other)) return true;
    tried_other_inputs |= !SameInputs(own_probe, probe);
  }
  for (const Probe& probe : SpecialInputs(oracle)) {
    // A constant that only NaN or 0 / 0 spoils is still a constant.
    const std::optional<Expectation> other = oracle.Expect(probe);
    if (other && IsFinite(*other) && AnswersDiffer(own, *other)) return true;
  }
  return !tried_other_inputs;
}

bool IsElementwise(Oracle& oracle, const Probe& own_probe, const Reply& own) {
  const at::IntArrayRef shape = own.outputs.front().value.sizes();
  const auto fits = [&](const at::Tensor& x) { return x.sizes() == shape; };
  const std::vector<at::Tensor>& inputs = own_probe.call.inputs.tensors;
  // A sum over a weight, or over an input of another shape, would go unseen below.
  if (!own_probe.call.weights.empty() || c10::multiply_integers(shape) < kFewestPlaces ||
      !std::all_of(inputs.begin(), inputs.end(),
                   [&](const at::Tensor& x) { return fits(x) && IsVariable(x); })) {
    return false;
  }
  Randomness random = own_probe.Random("places");
  const at::Tensor kept = random.Indices(shape, 2) == 0;
  Probe probe = own_probe;
  for (at::Tensor& input : probe.call.inputs.tensors) {
    const auto scale = [&](const at::Tensor& x) { return x * random.Uniform(x.sizes(), 1, 2); };
    input = at::where(kept, input, Transformed(input, scale));
  }
  probe.name = "survey/half-changed";
  const Reply changed = oracle.RunReference(probe);
  return std::equal(own.outputs.begin(), own.outputs.end(), changed.outputs.begin(),
                    changed.outputs.end(), [&](const Output& before, const Output& after) {
                      return fits(before.value) && fits(after.value) && IsVariable(after.value) &&
                             !Any(BitsDiffer(before.value, after.value) & kept);
                    });
}

bool DependsOnFreshMemory(Oracle& oracle, Probe own_probe, const Reply& plain) {
  own_probe.name = "survey/fresh-memory";
  own_probe.call.circumstances.poison = Poison{.fresh = 0xFF};
  const Reply poisoned = oracle.RunReference(own_probe);
  for (size_t i = 0; i < std::min(plain.outputs.size(), poisoned.outputs.size()); ++i) {
    const Piece both{AsReal(plain.outputs[i].value), AsReal(poisoned.outputs[i].value)};
    const auto spoilt = [](const Piece& piece) {
      return AsDouble(piece[0]).isfinite() & AsDouble(piece[1]).isnan();
    };
    if (both[0].sizes() == both[1].sizes() && Any(ByPieces(both, spoilt))) return true;
  }
  return false;
}

}  // namespace assay::verify
