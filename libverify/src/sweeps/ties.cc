// Copies of an element stay equal however a kernel rounds, so among them the right index is known.
#include <ATen/ops/arange.h>

#include "compare/mismatch.h"
#include "sweeps/sweeps.h"

namespace assay::verify {
namespace {

// Elements that are nearer than this, and no copies, may be taken in either order.
constexpr double kNearTieInUlps = 64;
constexpr double kNearTieInHalfUlps = 4;
// In fp64, between an element and its copy.
constexpr double kTieBreak = 1e-11;
constexpr int64_t kMostAxes = 3;

// Each element along an axis has a copy, in the other half or just beside it.
class Copies {
 public:
  Copies(const at::Tensor& input, int64_t axis, bool adjacent)
      : axis_(axis), distance_(adjacent ? 1 : (input.size(axis) + 1) / 2) {
    const at::Tensor places = at::arange(input.size(axis), input.options().dtype(at::kLong));
    originals_ = adjacent ? places - places.remainder(2) : places.remainder(distance_);
    std::vector<int64_t> shape(input.dim(), 1);
    shape[axis] = -1;
    is_copy_ = (originals_ != places).view(shape);
  }

  [[nodiscard]] at::Tensor In(const at::Tensor& values) const {
    return values.index_select(axis_, originals_);
  }
  [[nodiscard]] const at::Tensor& is_copy() const { return is_copy_; }
  [[nodiscard]] int64_t distance() const { return distance_; }

 private:
  int64_t axis_;
  int64_t distance_;
  at::Tensor originals_;
  at::Tensor is_copy_;
};

// True at each index that an earlier one along the axis equals.
at::Tensor Repeats(const at::Tensor& indices, int64_t axis) {
  const auto [sorted, order] =
      indices.sort(/*stable=*/std::optional(true), axis, /*descending=*/false);
  const at::Tensor repeats = at::zeros_like(indices, at::kBool);
  repeats.slice(axis, 1).copy_(sorted.diff(1, axis) == 0);
  return at::zeros_like(repeats).scatter_(axis, order, repeats);
}

Ruling RuleOnTies(Examiner& examiner, Probe probe, size_t input, int64_t axis, bool adjacent) {
  const at::Tensor drawn = probe.call.inputs.tensors[input];
  const Copies copies(drawn, axis, adjacent);
  SetInput(probe, input, at::zeros_like(drawn).copy_(copies.In(drawn)));
  const Reply tied = examiner.oracle().RunReference(probe);
  if (std::ranges::none_of(ValuesOf(tied), MayBeIndices) ||
      examiner.oracle().HasCanonicalForm(probe))
    return {};
  Ruling ruling{.reply = examiner.RunCandidate(probe, tied), .as_run = probe};
  // A wrong form is for other probes to report.
  if (!SameShapes(ruling.reply, ValuesOf(tied)) || !ruling.reply.HasAllData()) return ruling;

  const at::Tensor wide = AsDouble(probe.call.inputs.tensors[input]);
  const auto answer_to = [&](const at::Tensor& change) {
    Probe changed = WithDtype(probe, at::kDouble);
    changed.call.inputs.tensors[input] = wide + change * TypicalMagnitude(wide);
    return examiner.oracle().RunReference(changed);
  };
  const at::ScalarType dtype = drawn.scalar_type();
  const at::Tensor nudge = copies.In(probe.Random("nudge").Uniform(drawn.sizes(), -1, 1)) *
                           (IsHalf(dtype) ? kNearTieInHalfUlps : kNearTieInUlps) *
                           FormatOf(IsHalf(dtype) ? dtype : at::kFloat).epsilon;
  const at::Tensor lift = copies.is_copy().to(at::kDouble) * kTieBreak;
  // The copy winning, the original winning, and the first again with near ties turned either way.
  const std::array others{answer_to(lift), answer_to(-lift), answer_to(lift + nudge),
                          answer_to(lift - nudge)};
  for (size_t i = 0; i < tied.outputs.size(); ++i) {
    const at::Tensor& expected = tied.outputs[i].value;
    const auto is_alike = [&](const Reply& other) { return SameShapes(other, ValuesOf(tied)); };
    if (!MayBeIndices(expected) || !std::ranges::all_of(others, is_alike)) continue;
    const auto of = [&](size_t other) { return others.at(other).outputs[i].value; };
    const at::Tensor got = ruling.reply.outputs[i].value.to(expected.dtype());
    const at::Tensor firm =
        (of(0) == of(2)) & (of(0) == of(3)) & ((expected == of(0)) | (expected == of(1)));
    // What is only computed from indices, such as a count of each, has too many right values.
    const at::Tensor apart = (of(0) - of(1)).remainder(copies.distance()) != 0;
    if (!Any(of(0) != of(1)) || Any(apart & firm)) continue;
    ruling.counts = true;
    const bool first = probe.terms->used.ties == "first";
    at::Tensor wrong = firm & (first ? got != expected : (got != of(0)) & (got != of(1)));
    if (!first && expected.dim() == drawn.dim() && !Any(Repeats(expected, axis)))
      wrong |= Repeats(got, axis);
    if (!Any(wrong)) continue;
    Mismatch mismatch = Locate(wrong, expected, got);
    mismatch.output = static_cast<int>(i);
    ruling.findings.push_back(
        {.kind = Finding::Kind::kValue,
         .message = (first ? "the first of equal elements is owed, but "
                           : "each index must be a tied element's, and come once, but ") +
                    Describe(c10::str("output ", i), mismatch),
         .mismatch = mismatch});
    break;
  }
  return ruling;
}

}  // namespace

void SweepTies(Trial& trial) {
  const std::string& ties = trial.terms().used.ties;
  if (ties.empty()) return;
  const Probe own = trial.Draw("inputs");
  size_t input = 0;
  while (input < own.call.inputs.tensors.size() && !own.MayVary(input)) ++input;
  if (input == own.call.inputs.tensors.size() || !trial.terms().OfTensor(input).used.domain.empty())
    return;
  const at::Tensor& drawn = own.call.inputs.tensors[input];
  for (int64_t axis = std::max<int64_t>(drawn.dim() - kMostAxes, 0); axis < drawn.dim(); ++axis) {
    for (const bool adjacent : {false, true}) {
      if (drawn.size(axis) < 3 || (adjacent && ties != "first")) continue;
      trial.Apply(trial.Draw(c10::str(adjacent ? "equal-neighbours" : "equal-halves",
                                      "-along-axis-", axis)),
                  [=](Examiner& examiner, const Probe& probe) {
                    return RuleOnTies(examiner, probe, input, axis, adjacent);
                  });
    }
  }
}

}  // namespace assay::verify
