// EXC-01: a right kernel puts NaN, +Inf and -Inf where the reference does.
#include <limits>

#include "checks/checks.h"
#include "trial/circumstances.h"

namespace assay::verify {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct Special {
  const char* name;
  double value;
};

constexpr std::array<Special, 3> kSpecials{{
    {"nan", std::numeric_limits<double>::quiet_NaN()},
    {"plus-inf", kInfinity},
    {"minus-inf", -kInfinity},
}};

enum class Position { kFirst, kLast, kRandom };

constexpr std::array<std::pair<Position, const char*>, 3> kPositions{
    {{Position::kFirst, "first"}, {Position::kLast, "last"}, {Position::kRandom, "random"}}};

// One element a probe, so that as much of the output as can stays finite.
Probe Injected(Probe probe, size_t input, Position place, double value) {
  const at::Tensor tensor = probe.call.inputs.tensors[input].clone();
  int64_t position = place == Position::kFirst ? 0 : tensor.numel() - 1;
  if (place == Position::kRandom) {
    position = probe.Random("place").Indices({}, tensor.numel()).item<int64_t>();
  }
  at::Tensor element = tensor;
  while (element.dim() > 0) {
    const int64_t size = element.size(-1);
    element = element.select(-1, position % size);
    position /= size;
  }
  element.fill_(value);
  SetInput(probe, input, tensor);
  probe.finite = false;
  return probe;
}

// As left padding leaves the scores of attention. An online softmax has then seen no finite value
// by the end of its first block.
void JudgeLeadingBlock(Trial& trial, Probe probe, size_t input, int64_t axis, const Rule& rule) {
  // A product with it is then -Inf as well.
  probe = WithInputs(probe, [](const at::Tensor& x) { return x.abs(); });
  const at::Tensor masked = probe.call.inputs.tensors[input].clone();
  if (masked.size(axis) < 2) return;
  masked.slice(axis, 0, masked.size(axis) * 7 / 8).fill_(-kInfinity);
  SetInput(probe, input, masked);
  probe.finite = false;
  trial.Apply(probe, WhereDefined(rule));
}

void JudgeLeadingBlocks(Trial& trial, const Probe& control, size_t input, const Rule& rule) {
  const int64_t rank = control.call.inputs.tensors[input].dim();
  const auto name = [&](int64_t axis) {
    return c10::str("leading-minus-inf-along-axis-", axis, "-of-input-", input);
  };
  for (int64_t axis = input == 0 ? 0 : std::max<int64_t>(rank - 2, 0); axis < rank; ++axis)
    JudgeLeadingBlock(trial, trial.Draw(name(axis)), input, axis, rule);
  const std::vector<std::string>& shape = trial.terms().OfTensor(input).used.shape;
  const Axes axes = trial.AxesToChange();
  if (input > 0 || shape.empty() || std::ranges::count(axes.free(), shape.back()) == 0) return;
  // The task's own rows may fit one block. A kernel that is wrong for longer ones is not held to
  // it.
  const auto longer =
      trial.DrawResized(name(rank - 1) + "-when-longer", axes.One(shape.back(), Stretched));
  if (longer && trial.Passes(*longer)) JudgeLeadingBlock(trial, *longer, input, rank - 1, rule);
}

// Whether some true result is too small for its dtype, as a long product is.
bool Underflows(Oracle& oracle, const Probe& probe) {
  const std::optional<Expectation> expectation = oracle.Expect(probe);
  for (size_t i = 0; expectation && i < expectation->truth.size(); ++i) {
    const at::Tensor& reference = expectation->reference.outputs[i].value;
    if (!IsVariable(reference)) continue;
    const at::Tensor size = expectation->truth[i].abs();
    const double smallest = FormatOf(reference.scalar_type()).SmallestSubnormal();
    // In fp16 the odd small result underflows, though no running value in fp32 did. A long enough
    // product reaches zero in fp64 too.
    const double running = std::min(smallest, FormatOf(at::kFloat).SmallestSubnormal());
    const at::Tensor lost =
        Any((size > 0) & (size < running)) ? size < smallest : (size > 0) & (size < smallest);
    if (2 * CountOf(lost).item<int64_t>() > size.numel()) return true;
  }
  return false;
}

// Whether an infinity meets a zero that has underflowed depends on the order of the terms.
Rule ExcusingInfinityTimesZero(Aspect aspect) {
  return [aspect](Examiner& examiner, const Probe& probe) {
    Examination examination = examiner.Examine(probe, aspect);
    const std::optional<Finding>& finding = examination.comparison.finding;
    if (finding && finding->mismatch && std::isinf(finding->mismatch->expected) &&
        std::isnan(finding->mismatch->got)) {
      examination.comparison = {};
    }
    return AsRuling(std::move(examination));
  };
}

}  // namespace

void CheckNonFinite(Trial& trial) {
  const Probe control = trial.Draw("control");
  if (!control.MayVaryAny()) return trial.NotApplicable(kNoFloatingInput);
  if (!control.MayBeNonFinite())
    return trial.NotApplicable("the contract keeps every input finite");
  // sigmoid(inf) must be 1, but values that are wrong on any input are CMP-01's to report.
  const Aspect aspect = trial.Passes(control) ? Aspect::kEverything : Aspect::kFiniteness;

  const Rule rule =
      Underflows(trial.oracle(), control) ? ExcusingInfinityTimesZero(aspect) : ErrorRule(aspect);

  const std::vector<at::Tensor>& inputs = control.call.inputs.tensors;
  for (size_t input = 0; input < inputs.size(); ++input) {
    if (!control.MayBeNonFinite(input) || inputs[input].numel() == 0) continue;
    for (const Special& special : kSpecials) {
      for (const auto& [place, place_name] : kPositions) {
        const Probe probe =
            trial.Draw(c10::str(special.name, "-", place_name, "-in-input-", input));
        trial.Apply(Injected(probe, input, place, special.value), rule);
      }
    }
    JudgeLeadingBlocks(trial, control, input, rule);
  }
}

ASSAY_CHECK(CheckNonFinite, "EXC-01", 5, "NaN and infinities",
            "has NaN, +Inf and -Inf exactly where the reference has them");

}  // namespace assay::verify
