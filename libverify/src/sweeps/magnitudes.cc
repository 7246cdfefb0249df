#include "sweeps/sweeps.h"

namespace assay::verify {
namespace {

struct Extreme {
  const char* name;
  // The exponent of the largest element, as a share of the dtype's greatest.
  double height;
  bool negative;
};

constexpr std::array kExtremes{
    Extreme{"millions", 3.0 / 16, false},
    Extreme{"far-below-any-padding", 5.0 / 16, true},
    Extreme{"top-of-the-range", 7.0 / 8, false},
    Extreme{"bottom-of-the-range", 7.0 / 8, true},
};

// From here on, a rounding of fp32 may be enough to overflow an exponential.
constexpr double kCoarserThanOne = 25;

// The exponents of neighbouring rows. Two rows alone get the furthest apart.
constexpr std::array<double, kRowScales> kRowExponents{4, -26, -10, -18};
constexpr std::array<double, kRowScales> kRowExponentsInFp16{2, -9, -3, -6};

// The first floating input that may vary, and those of its shape, as the other operand of a sum.
std::vector<size_t> LeadingInputs(const Probe& probe, bool with_its_like) {
  const std::vector<at::Tensor>& inputs = probe.call.inputs.tensors;
  std::vector<size_t> found;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!probe.MayVary(i) || inputs[i].numel() == 0) continue;
    if (found.empty() || (with_its_like && inputs[i].sizes() == inputs[found[0]].sizes()))
      found.push_back(i);
  }
  return found;
}

double GreatestExponent(const at::Tensor& input) {
  return std::ilogb(FormatOf(input.scalar_type() == at::kHalf ? at::kHalf : at::kFloat).largest) +
         1;
}

// Whether the reference, in the probe's own dtype, is near the truth.
bool ReferenceCopes(Oracle& oracle, const Probe& probe) {
  const std::optional<Expectation> expectation = oracle.Expect(probe);
  return expectation && std::ranges::all_of(expectation->extents, [](const auto& extent) {
           return !extent || (extent->all_finite && extent->reference_error <= extent->scale / 16);
         });
}

// Another order of the same arithmetic overflows a little sooner than the reference's. And once a
// rounding is more than 1, a fused multiply-add can make exp(s - max(s)) infinite, unless s is an
// input times a constant, which powers of two keep exact.
Rule RuleOnExtreme(size_t input, double exponent, double headroom) {
  return [=](Examiner& examiner, const Probe& probe) {
    Examination examination = examiner.Examine(probe);
    const std::optional<Finding>& finding = examination.comparison.finding;
    if (!finding || !finding->mismatch) return AsRuling(std::move(examination));
    const bool lone = probe.call.weights.empty() &&
                      std::ranges::count_if(probe.call.inputs.tensors, IsVariable) == 1;
    Probe further = probe;
    SetInput(further, input, probe.call.inputs.tensors[input] * headroom);
    const bool may_be_fused = finding->kind == Finding::Kind::kNonFinite && !lone &&
                              !probe.elementwise && exponent > kCoarserThanOne;
    if (may_be_fused || !ReferenceCopes(examiner.oracle(), probe) ||
        !ReferenceCopes(examiner.oracle(), further))
      return Ruling{};
    return AsRuling(std::move(examination));
  };
}

void JudgeExtreme(Trial& trial, const Extreme& extreme) {
  Probe probe = trial.Draw(extreme.name);
  const size_t input = LeadingInputs(probe, false).front();
  const at::Tensor drawn = probe.call.inputs.tensors[input];
  const double greatest = GreatestExponent(drawn);
  const double exponent = std::round(extreme.height * greatest);
  Randomness random = probe.Random("values");
  SetInput(
      probe, input, Transformed(drawn, [&](const at::Tensor& x) {
        const at::Tensor sizes = exponent > kCoarserThanOne
                                     ? (random.Signs(x.sizes()) + 3) *
                                           (random.Signs(x.sizes()) + 3) / 16  // 1/4, 1/2 or 1.
                                     : random.Uniform(x.sizes(), 0.5, 1);
        return (extreme.negative ? -sizes : sizes * random.Signs(x.sizes())) * std::exp2(exponent);
      }));
  trial.Apply(probe, RuleOnExtreme(input, exponent, std::exp2(std::ceil(greatest / 32))));
}

void JudgeFaintRows(Trial& trial) {
  Probe probe = trial.Draw("faint-rows");
  for (const size_t input : LeadingInputs(probe, true)) {
    const at::Tensor& drawn = probe.call.inputs.tensors[input];
    int64_t axis = 0;
    while (axis < drawn.dim() && drawn.size(axis) == 1) ++axis;
    if (axis == drawn.dim()) return;
    const auto& exponents = drawn.scalar_type() == at::kHalf ? kRowExponentsInFp16 : kRowExponents;
    const at::Tensor scaled = drawn.clone();
    for (int64_t first = 0; first < kRowScales; ++first)
      scaled.slice(axis, first, std::nullopt, kRowScales).mul_(std::exp2(exponents.at(first)));
    SetInput(probe, input, scaled);
    probe.axis_of_rows = axis;
  }
  trial.Judge(probe);
}

}  // namespace

void SweepMagnitudes(Trial& trial) {
  if (LeadingInputs(trial.Draw("inputs"), false).empty()) return;
  JudgeFaintRows(trial);
  for (const Extreme& extreme : kExtremes) JudgeExtreme(trial, extreme);
}

}  // namespace assay::verify
