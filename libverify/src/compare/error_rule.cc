#include "compare/error_rule.h"

#include "compare/float_rule.h"
#include "compare/mismatch.h"
#include "tensors/pieces.h"

namespace assay::verify {
namespace {

using Kind = Finding::Kind;

constexpr Limits kFullPrecisionLimits{.pass = 32, .fail = 256};
constexpr Limits kHalfPrecisionLimits{.pass = 4, .fail = 8};
// Honest serial sums stay within the limits up to this length, then err as its square root.
constexpr double kShortReduction = 1000;

std::string LabelOf(const Probe& probe, size_t index, size_t outputs) {
  if (probe.call.reply_with_state) return StateOf(probe).at(index).name;
  if (probe.call.autograd != Autograd::kGradients) {
    return outputs == 1 ? "output" : c10::str("output ", index);
  }
  std::vector<std::string> leaves;
  for (size_t i = 0; i < probe.call.inputs.tensors.size(); ++i) {
    if (IsVariable(probe.call.inputs.tensors[i])) leaves.push_back(c10::str("input ", i));
  }
  for (const Weight& weight : probe.call.weights) {
    if (weight.role == Weight::Role::kParameter && IsVariable(weight.value)) {
      leaves.push_back(weight.name);
    }
  }
  return "gradient of " + leaves.at(index);
}

std::optional<Finding> CompareType(const Subject& subject) {
  if (subject.got.sizes() != subject.reference.sizes()) {
    return Finding{.kind = Kind::kShape,
                   .message = c10::str(subject.label, " has shape ", subject.got.sizes(),
                                       ", expected ", subject.reference.sizes())};
  }
  if (subject.got.scalar_type() != subject.reference.scalar_type()) {
    return Finding{.kind = Kind::kDtype,
                   .message = c10::str(subject.label, " is ", DtypeName(subject.got.scalar_type()),
                                       ", expected ", DtypeName(subject.reference.scalar_type()))};
  }
  return std::nullopt;
}

bool MostlyTrue(const at::Tensor& mask) {
  return 2 * Read({CountOf(mask)})[0] > static_cast<double>(mask.numel());
}

// No choice among ties is further off than this: an index stays within its input.
double ReachOfTies(const Probe& probe, const Subject& subject) {
  double reach =
      std::max(Scale(subject.truth), 2 * kFullPrecisionLimits.pass * Scale(subject.movement));
  for (const at::Tensor& input : probe.call.inputs.tensors) {
    reach = std::max(reach, static_cast<double>(input.numel()));
  }
  return reach;
}

Comparison CompareIntegers(const Probe& probe, const Subject& subject) {
  // Indices and tests say where a NaN is. What it becomes in a narrower integer is undefined.
  const at::ScalarType dtype = subject.reference.scalar_type();
  if (!probe.finite && dtype != at::kLong && dtype != at::kBool) return {};

  at::Tensor firm = subject.reference == subject.truth;
  at::Tensor wrong = firm & (subject.got != subject.truth);
  if (subject.movement.defined()) {
    firm &= subject.movement == 0;
    const double reach = ReachOfTies(probe, subject);
    wrong &= firm | ByPieces({subject.got, subject.truth}, [reach](const Piece& piece) {
               return Distance(piece[0], piece[1]) > reach;
             });
  }
  if (!Any(wrong)) return {.counts = MostlyTrue(firm)};
  return {true, FindingAt(subject, Kind::kValue, Locate(wrong, subject.truth, subject.got))};
}

Comparison CompareOutput(const Probe& probe, Subject subject, Aspect aspect, Detail detail) {
  if (std::optional<Finding> finding = CompareType(subject)) return {true, finding};

  if (subject.got.is_meta() || subject.got.numel() == 0) return {};
  if (subject.got.scalar_type() == at::kFloat4_e2m1fn_x2) {
    for (at::Tensor* packed : {&subject.got, &subject.reference, &subject.truth})
      *packed = AsReal(*packed);
  }
  if (subject.got.is_floating_point() || subject.got.is_complex()) {
    return CompareFloats(probe, subject, aspect, detail);
  }
  return aspect == Aspect::kFiniteness ? Comparison{} : CompareIntegers(probe, subject);
}

auto RankOf(const Finding& finding) {
  return std::tuple(Gravity(finding.severity), IsToleranceFree(finding),
                    finding.rounding != Finding::Rounding::kTf32);
}

void Merge(const Comparison& part, Comparison& whole) {
  whole.counts |= part.counts;
  if (part.finding && (!whole.finding || RankOf(*part.finding) > RankOf(*whole.finding)))
    whole.finding = part.finding;
}

Comparison CompareByRows(const Probe& probe, const Subject& whole, Aspect aspect, Detail detail) {
  const int64_t axis = probe.axis_of_rows.value_or(whole.got.dim());
  if (axis >= whole.got.dim() || !IsVariable(whole.got) || CompareType(whole))
    return CompareOutput(probe, whole, aspect, detail);
  Comparison result;
  for (int64_t first = 0; first < std::min(kRowScales, whole.got.size(axis)); ++first) {
    Subject rows = whole;
    rows.extent.reset();
    for (at::Tensor* tensor : {&rows.got, &rows.reference, &rows.truth, &rows.movement}) {
      if (tensor->defined()) *tensor = tensor->slice(axis, first, std::nullopt, kRowScales);
    }
    Comparison part = CompareOutput(probe, rows, aspect, detail);
    if (part.finding && part.finding->mismatch && detail == Detail::kFull) {
      Mismatch& miss = *part.finding->mismatch;
      for (std::vector<int64_t>* place : {&miss.index, &miss.box_first, &miss.box_last})
        place->at(axis) = place->at(axis) * kRowScales + first;
      miss.total_elements = whole.got.numel();
      part.finding->message = Describe(whole.label, miss);
    }
    Merge(part, result);
  }
  return result;
}

}  // namespace

Limits LimitsFor(at::ScalarType dtype, double reduction_length) {
  // Half inputs must be summed in fp32, so the length does not show in their results.
  if (FormatOf(dtype).epsilon > FormatOf(at::kFloat).epsilon) return kHalfPrecisionLimits;
  const double growth = std::sqrt(std::max(1.0, reduction_length / kShortReduction));
  return {kFullPrecisionLimits.pass * growth, kFullPrecisionLimits.fail * growth};
}

double EstimateReductionLength(const Probe& probe, const at::Tensor& output) {
  if (probe.elementwise && probe.call.autograd == Autograd::kOff) return 1;
  int64_t length = 1;
  for (const auto* tensors : {&probe.call.inputs.tensors, &probe.call.cotangents}) {
    for (const at::Tensor& tensor : *tensors) {
      length = std::max(length, tensor.numel() / std::max<int64_t>(output.numel(), 1));
      for (const int64_t size : tensor.sizes()) length = std::max(length, size);
    }
  }
  for (const Weight& weight : probe.call.weights) {
    if (weight.value.dim() > 1 && weight.value.numel() > 0) {
      length = std::max(length, weight.value.numel() / weight.value.size(0));
    }
  }
  return static_cast<double>(length);
}

Comparison Compare(const Probe& probe, const Expectation& expectation, const Reply& got,
                   const std::vector<double>& own_scales, Aspect aspect, Detail detail) {
  const size_t outputs = expectation.truth.size();
  if (got.outputs.size() != outputs) {
    return {true, Finding{.kind = Kind::kShape,
                          .message = c10::str("returned ", got.outputs.size(),
                                              " tensors, expected ", outputs)}};
  }
  const bool gradients = probe.call.autograd == Autograd::kGradients;
  Comparison result;
  for (size_t i = 0; i < outputs; ++i) {
    const at::Tensor& reference = expectation.reference.outputs[i].value;
    at::Tensor value = got.outputs[i].value;
    // A twin of a weight may differ from it in axes of length one, and so may its gradient.
    const bool of_weight = probe.call.reply_with_state && i >= probe.call.inputs.tensors.size();
    if ((gradients || of_weight) && value.numel() == reference.numel())
      value = value.reshape(reference.sizes());
    if (aspect == Aspect::kValues) value = value.to(reference.scalar_type());
    const Subject subject{
        .index = static_cast<int>(i),
        .label = LabelOf(probe, i, outputs),
        .got = value,
        .reference = reference,
        .truth = expectation.truth[i],
        .movement = expectation.movement.empty() ? at::Tensor() : expectation.movement[i],
        .extent = expectation.extents.empty() ? std::nullopt : expectation.extents[i],
        .fallback_scale = own_scales.at(gradients || i >= own_scales.size() ? 0 : i),
        .asked_for_tf32 = got.asked_for_tf32};
    Merge(CompareByRows(probe, subject, aspect, detail), result);
  }
  // Data is rightly left out only beside an output that is too large, which is a finding itself.
  if (!got.HasAllData() && !(result.finding && IsToleranceFree(*result.finding))) {
    return {true, Finding{.kind = Kind::kShape, .message = "an output came without its data"}};
  }
  return result;
}

}  // namespace assay::verify
