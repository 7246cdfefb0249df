#include "compare/float_rule.h"

#include "compare/mismatch.h"
#include "tensors/pieces.h"

namespace assay::verify {
namespace {

using Kind = Finding::Kind;

// Where the task magnifies errors, a larger share of the output's scale fits any cause at all.
constexpr double kLargestRounding = 1.0 / 16;

// Such a result may be off by a step between its own values, and is otherwise judged as a half one.
bool IsEightBits(const at::Tensor& output) { return output.element_size() == 1; }

// The coarsest format that the result has a right to.
at::ScalarType GoverningDtype(const Probe& probe, const Subject& subject) {
  const at::Tensor& output = subject.reference;
  at::ScalarType dtype = IsEightBits(output) ? at::kBFloat16 : output.scalar_type();
  const auto allow = [&dtype](at::ScalarType other) {
    if (FormatOf(other).epsilon > FormatOf(dtype).epsilon) dtype = other;
  };
  for (const at::Tensor& input : probe.call.inputs.tensors) {
    if (IsVariable(input)) allow(input.scalar_type());
  }
  // A gradient or a weight may depend on any output.
  const std::set<int>& rounded = probe.terms->rounded_outputs;
  const bool is_output = probe.call.autograd == Autograd::kOff && !probe.call.reply_with_state;
  if (is_output ? rounded.contains(subject.index) : !rounded.empty())
    allow(c10::getStringToDtypeMap().at(probe.terms->used.rounds_to));
  return dtype;
}

Finding::Rounding RoundingThatFits(const Subject& subject, double yardsticks) {
  if (subject.got.scalar_type() != at::kFloat) return Finding::Rounding::kUnspecified;
  const auto fits = [&](at::ScalarType dtype) {
    const double coarseness = FormatOf(dtype).epsilon / FormatOf(at::kFloat).epsilon;
    return yardsticks <= LimitsFor(dtype, 1).pass * coarseness;
  };
  if (!fits(at::kBFloat16)) return Finding::Rounding::kUnspecified;
  const auto lost_in = [](at::ScalarType dtype, const at::Tensor& values) {
    return BitsDiffer(values, values.to(dtype)).any();
  };
  const std::vector<double> lost =
      Read({lost_in(at::kBFloat16, subject.got), lost_in(at::kBFloat16, subject.reference),
            lost_in(at::kHalf, subject.got), lost_in(at::kHalf, subject.reference)});
  if (lost[0] == 0 && lost[1] != 0) return Finding::Rounding::kBf16;
  // TF32 has the mantissa of fp16, and gets its allowance.
  if (!fits(at::kHalf)) return Finding::Rounding::kUnspecified;
  if (lost[2] == 0 && lost[3] != 0) return Finding::Rounding::kFp16;
  return subject.asked_for_tf32 ? Finding::Rounding::kTf32 : Finding::Rounding::kTenBits;
}

// What holds for every element of an output.
struct Measure {
  Limits limits;
  double scale;
  // The yardstick without movement.
  double floor;
  // The dtype's largest number.
  double largest;
  // Unless 0, the yardstick is at least this share of each element.
  double step = 0;
};

Measure MeasureFor(const Probe& probe, const Subject& subject, const Extent& extent) {
  const at::ScalarType dtype = GoverningDtype(probe, subject);
  const FloatFormat format = FormatOf(dtype);
  const double scale = extent.scale == 0 ? subject.fallback_scale : extent.scale;
  const bool may_flush = !probe.subnormal && dtype != at::kHalf;
  const FloatFormat own = FormatOf(subject.reference.scalar_type());
  if (IsEightBits(subject.reference)) {
    const Limits limits = LimitsFor(dtype, 1);
    return {limits, scale, std::max(format.epsilon * scale, own.SmallestSubnormal() / limits.pass),
            own.largest, own.epsilon / limits.pass};
  }
  return {.limits = LimitsFor(dtype, EstimateReductionLength(probe, subject.reference)),
          .scale = scale,
          .floor = std::max({extent.reference_error, format.epsilon * scale,
                             may_flush ? format.smallest_normal : format.SmallestSubnormal()}),
          .largest = own.largest};
}

// With one yardstick for all and no NaN or infinity, the largest error decides. Absent if there is
// more to find out.
std::optional<Comparison> ByLargestError(const Subject& subject, const Measure& measure,
                                         Aspect aspect, Detail detail) {
  const double error = Read({LargestGap(subject.got, subject.truth)})[0];
  if (!std::isfinite(error)) return std::nullopt;
  if (aspect == Aspect::kFiniteness) return Comparison{.counts = true};
  const bool firm = measure.scale == 0 || measure.floor * measure.limits.fail < measure.scale;
  if (!firm || error / measure.floor <= measure.limits.pass) return Comparison{.counts = firm};
  if (detail == Detail::kFull) return std::nullopt;
  return Comparison{true, Finding{.mismatch = Mismatch{}}};
}

// How each element of a piece fares.
struct Marks {
  at::Tensor misplaced;
  // In yardsticks, and 0 where the element is not judged by its value.
  at::Tensor errors;
  at::Tensor judged;
};

// The piece has the truth, the result and the movement.
Marks Mark(const Piece& piece, const Measure& measure) {
  const at::Tensor truth = AsDouble(piece[0]);
  const at::Tensor got = AsDouble(piece[1]);
  at::Tensor yardstick = piece[2].defined() ? AsDouble(piece[2]).clamp_min(measure.floor)
                                            : truth.new_full({}, measure.floor);
  if (measure.step > 0)
    yardstick =
        yardstick.maximum(truth.abs().maximum(got.abs()).nan_to_num_(0, 0, 0) * measure.step);
  // A result within its allowance of the dtype's range may honestly overflow.
  const at::Tensor finite = truth.isfinite();
  const at::Tensor near_overflow =
      finite & (truth.abs() + yardstick * measure.limits.pass > measure.largest);
  const at::Tensor firm = measure.scale == 0 ? yardstick <= measure.floor
                                             : yardstick * measure.limits.fail < measure.scale;
  return {
      .misplaced = ~SameFiniteness(truth, got) & yardstick.isfinite() & ~near_overflow,
      .errors =
          (got - truth).abs_().div_(yardstick).masked_fill_(~(firm & finite & got.isfinite()), 0),
      .judged = firm | ~finite};
}

struct Tally {
  bool any_misplaced = false;
  double worst = 0;
  double judged = 0;
  // Of the last piece.
  Marks marks;
};

Tally TallyMarks(const Piece& whole, const Measure& measure) {
  Tally tally;
  std::vector<at::Tensor> figures;
  ForEachPiece(whole, [&](const Piece& piece) {
    const Marks& marks = tally.marks = Mark(piece, measure);
    figures.insert(figures.end(), {marks.misplaced.any(), marks.errors.max(), marks.judged.sum()});
  });
  const std::vector<double> seen = Read(std::move(figures));
  for (size_t i = 0; i < seen.size(); i += 3) {
    tally.any_misplaced |= seen[i] != 0;
    tally.worst = std::max(tally.worst, seen[i + 1]);
    tally.judged += seen[i + 2];
  }
  return tally;
}

}  // namespace

Finding FindingAt(const Subject& subject, Kind kind, Mismatch mismatch) {
  mismatch.output = subject.index;
  return {.kind = kind, .message = Describe(subject.label, mismatch), .mismatch = mismatch};
}

Comparison CompareFloats(const Probe& probe, const Subject& subject, Aspect aspect, Detail detail) {
  const Extent extent =
      subject.extent ? *subject.extent : ExtentOf(subject.reference, subject.truth);
  const Measure measure = MeasureFor(probe, subject, extent);
  const Limits& limits = measure.limits;
  if (extent.all_finite && !subject.movement.defined() && measure.step == 0) {
    if (const auto decided = ByLargestError(subject, measure, aspect, detail)) return *decided;
  }

  const Piece whole{AsReal(subject.truth), AsReal(subject.got), subject.movement};
  const Tally tally = TallyMarks(whole, measure);
  if (!tally.any_misplaced) {
    if (aspect == Aspect::kFiniteness) return {.counts = true};
    if (tally.worst <= limits.pass)
      return {.counts = 2 * tally.judged > static_cast<double>(whole[0].numel())};
  }
  if (detail == Detail::kNone) return {true, Finding{.mismatch = Mismatch{}}};

  const bool one_piece = whole[0].numel() <= kPieceElements;
  const auto gathered = [&](const std::function<at::Tensor(const Marks&)>& pick) {
    return ByPieces(whole, [&](const Piece& piece) {
      return pick(one_piece ? tally.marks : Mark(piece, measure));
    });
  };
  if (tally.any_misplaced) {
    const at::Tensor misplaced = gathered([](const Marks& marks) { return marks.misplaced; });
    return {true,
            FindingAt(subject, Kind::kNonFinite, Locate(misplaced, subject.truth, subject.got))};
  }
  Mismatch mismatch = Locate(
      gathered([&](const Marks& marks) { return marks.errors > limits.pass; }), subject.truth,
      subject.got,
      gathered([&](const Marks& marks) { return (marks.errors == tally.worst).view(at::kByte); }));
  const double movement =
      subject.movement.defined() ? ElementAt(subject.movement, mismatch.index) : 0;
  mismatch.yardsticks = tally.worst;
  mismatch.allowed = std::max(movement, measure.floor) * limits.pass;
  Finding finding = FindingAt(subject, Kind::kValue, mismatch);
  finding.severity =
      tally.worst >= limits.fail ? Finding::Severity::kFail : Finding::Severity::kInconclusive;
  if (std::abs(mismatch.got - mismatch.expected) < kLargestRounding * measure.scale) {
    finding.rounding = RoundingThatFits(subject, tally.worst);
  }
  return {true, finding};
}

}  // namespace assay::verify
