// ORD-03: a right kernel survives data on which the order and form of its arithmetic matter.
#include "checks/checks.h"

namespace assay::verify {
namespace {

// Each term is followed by its negation along the innermost axis.
at::Tensor CancellingPairs(const at::Tensor& values, Randomness& random) {
  at::Tensor pairs = random.Normal(values.sizes());
  if (values.dim() == 0) return pairs;
  const int64_t paired = values.size(-1) / 2 * 2;
  pairs.slice(-1, 1, paired, 2).copy_(-pairs.slice(-1, 0, paired, 2));
  pairs.slice(-1, paired).zero_();
  return pairs;
}

}  // namespace

void CheckCancellation(Trial& trial) {
  // At a mean this many times the spread, the squares keep no digit of the variance.
  const double limit =
      std::exp2(std::floor(-std::log2(FormatOf(trial.oracle().dtype()).epsilon) / 2));
  for (const double ratio : {limit / 4, 2 * limit}) {
    const Probe probe = trial.Draw(c10::str("mean-", ratio, "-times-spread"));
    if (!probe.MayVaryAny()) return trial.NotApplicable(kNoFloatingInput);
    trial.Judge(WithInputs(
        probe, [ratio](const at::Tensor& x) { return x + ratio * TypicalMagnitude(x); }));
  }

  const Probe probe = trial.Draw("cancelling-pairs");
  Randomness random = probe.Random("values");
  trial.Judge(WithInputs(probe, [&](const at::Tensor& x) {
    return x + CancellingPairs(x, random) * TypicalMagnitude(x) * limit / 8;
  }));
}

ASSAY_CHECK(CheckCancellation, "ORD-03", 6, "cancellation",
            "stays accurate when terms cancel, or when the mean is large and the spread small");

}  // namespace assay::verify
