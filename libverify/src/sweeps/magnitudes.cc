#include <ranges>

#include "sweeps/sweeps.h"

namespace assay::verify {
namespace {

struct Extreme {
  const char* name;
  // The exponent of the largest element, as a share of the dtype's greatest.
  double height;
  // Of every element, or 0 for either.
  double sign;
};

constexpr Extreme kMillions{"millions", 3.0 / 16, 0};
// The nearer two are for a reference that does not cope with the others.
constexpr std::array kEnds{
    Extreme{"far-below-zero", 5.0 / 16, -1}, Extreme{"far-above-zero", 5.0 / 16, 1},
    Extreme{"bottom-of-the-range", 7.0 / 8, -1}, Extreme{"top-of-the-range", 7.0 / 8, 1}};
constexpr size_t kMostInMillions = 4;

// From here on, a rounding of fp32 may be enough to overflow an exponential.
constexpr double kCoarserThanOne = 25;

// The exponents of neighbouring rows. Two rows alone get the furthest apart.
constexpr std::array<double, kRowScales> kRowExponents{4, -26, -10, -18};
constexpr std::array<double, kRowScales> kRowExponentsInFp16{2, -9, -3, -6};

std::vector<size_t> VaryingInputs(const Probe& probe) {
  std::vector<size_t> found;
  for (size_t i = 0; i < probe.call.inputs.tensors.size(); ++i) {
    if (probe.MayVary(i) && probe.call.inputs.tensors[i].numel() > 0) found.push_back(i);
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

// Once a rounding is more than 1, a fused multiply-add can make exp(s - max(s)) infinite, at either
// sign.
bool MayBeFusedRounding(Examiner& examiner, Probe probe, size_t input) {
  if (probe.elementwise) return false;
  SetInput(probe, input, -probe.call.inputs.tensors[input]);
  const auto [reply, mirrored] = examiner.Examine(probe);
  return !mirrored.counts || mirrored.finding;
}

// Another order of the same arithmetic overflows a little sooner than the reference's.
Rule RuleOnExtreme(size_t input, double exponent, double headroom) {
  return [=](Examiner& examiner, const Probe& probe) {
    Examination examination = examiner.Examine(probe);
    const std::optional<Finding>& finding = examination.comparison.finding;
    if (!finding || !finding->mismatch) return AsRuling(std::move(examination));
    Probe further = probe;
    SetInput(further, input, probe.call.inputs.tensors[input] * headroom);
    const bool excused = !ReferenceCopes(examiner.oracle(), probe) ||
                         !ReferenceCopes(examiner.oracle(), further) ||
                         (finding->kind == Finding::Kind::kNonFinite &&
                          exponent > kCoarserThanOne && MayBeFusedRounding(examiner, probe, input));
    return excused ? Ruling{} : AsRuling(std::move(examination));
  };
}

// Beside an input of one sign the others are positive, so that its products with them have it too.
void JudgeExtreme(Trial& trial, Probe probe, size_t input, const Extreme& extreme,
                  const Lens& lens) {
  if (extreme.sign != 0) probe = WithInputs(probe, [](const at::Tensor& x) { return x.abs(); });
  const at::Tensor drawn = probe.call.inputs.tensors[input];
  const double greatest = GreatestExponent(drawn);
  const double exponent = std::round(extreme.height * greatest);
  Randomness random = probe.Random("values");
  SetInput(probe, input, Transformed(drawn, [&](const at::Tensor& x) {
             const at::Tensor sizes = random.Uniform(x.sizes(), 0.5, 1);
             return (extreme.sign != 0 ? sizes * extreme.sign : sizes * random.Signs(x.sizes())) *
                    std::exp2(exponent);
           }));
  trial.Apply(probe, lens(RuleOnExtreme(input, exponent, std::exp2(std::ceil(greatest / 32)))));
}

// In the first input and those of its shape, such as the other operand of a sum.
void JudgeFaintRows(Trial& trial, const std::vector<size_t>& inputs) {
  Probe probe = trial.Draw("faint-rows");
  for (const size_t input : inputs) {
    const at::Tensor& drawn = probe.call.inputs.tensors[input];
    if (drawn.sizes() != probe.call.inputs.tensors[inputs.front()].sizes()) continue;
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
  const std::vector<size_t> inputs = VaryingInputs(trial.Draw("inputs"));
  if (inputs.empty()) return;
  JudgeFaintRows(trial, inputs);
  SweepMillions(trial);
  for (const Extreme& extreme : kEnds)
    JudgeExtreme(trial, trial.Draw(extreme.name), inputs.front(), extreme, std::identity());
}

void SweepMillions(Trial& trial, const Lens& lens) {
  const std::vector<size_t> inputs = VaryingInputs(trial.Draw("inputs"));
  for (const size_t input : inputs | std::views::take(kMostInMillions))
    JudgeExtreme(trial, trial.Draw(c10::str(kMillions.name, "-in-input-", input)), input, kMillions,
                 lens);
}

void SweepPadding(Trial& trial, const Lens& lens) {
  const Sizes odd = trial.AxesToChange().Each(Odd);
  for (const Extreme& end : kEnds) {
    const std::optional<Probe> probe = trial.DrawResized(c10::str(end.name, "-at-odd-sizes"), odd);
    if (!probe || VaryingInputs(*probe).empty()) return;
    JudgeExtreme(trial, *probe, VaryingInputs(*probe).front(), end, lens);
  }
}

}  // namespace assay::verify
