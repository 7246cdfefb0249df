// CMP-02: a right kernel has the gradients that autograd gives for the fp64 reference.
#include "checks/checks.h"
#include "sweeps/backward.h"
#include "sweeps/sweeps.h"

namespace assay::verify {
namespace {

at::Tensor AsFromATranspose(const at::Tensor& cotangent) {
  return cotangent.dim() < 2 ? cotangent : cotangent.mT().contiguous().mT();
}

at::Tensor AsFromASum(const at::Tensor& cotangent) {
  if (cotangent.dim() == 0 || cotangent.numel() == 0) return cotangent;
  return cotangent.narrow(0, 0, 1).expand_as(cotangent);
}

Probe WithOtherSignsAndWeights(Trial& trial) {
  const Probe probe = trial.Draw("mixed-signs");
  Randomness random = probe.Random("weights");
  return trial.examiner().WithWeights(
      WithMixedSigns(probe, 4),
      [&](const at::Tensor& w, Weight::Role) { return w * random.Uniform(w.sizes(), 0.5, 1.5); });
}

}  // namespace

void CheckGradients(Trial& trial) {
  if (!OwesGradients(trial)) {
    return trial.NotApplicable(
        trial.terms().used.backward
            ? "the contract asks for no backward"
            : "the candidate defines no backward, and the task asks for none");
  }
  const Rule values = ErrorRule(Aspect::kEverything);
  const Rule rule = OnGradients(values);
  trial.Apply(trial.Draw("own-draw"), rule);
  trial.Apply(WithOtherSignsAndWeights(trial), rule);
  // A backward may rightly start from a saved log-sum-exp, which is coarse at this size.
  trial.Apply(WithMixedSigns(trial.Draw("huge"), 256), OnGradients(RuleOnGrossErrors));
  const Axes axes = trial.AxesToChange();
  const auto at_sizes = [&](const std::string& name, const Sizes& changes,
                            std::optional<int> tuning = {}) {
    std::optional<Probe> probe = trial.DrawResized(name, changes);
    if (probe && tuning) probe->call.tuning = *tuning;
    return probe && trial.Apply(*probe, rule);
  };
  at_sizes("every-size-odd", axes.Each(Odd));
  if (!at_sizes("every-size-larger-and-odd", axes.Each(LargerAndOdd)))
    at_sizes("every-size-doubled", axes.Each(Doubled));
  // A weight's gradient is a sum over the batch, which kernels split only once it is long.
  const Sizes longer = axes.One(axes.Outermost(), [](int64_t size) { return Stretched(size) + 3; });
  for (const Sizes& change : {longer, FarLonger(trial.Draw("sizes", Size::kSmall))})
    at_sizes(axes.NameOf(change), change);
  for (int tuning = 1; tuning < trial.examiner().tunings(); ++tuning) {
    const std::string name = c10::str("autotune-config-", tuning);
    if (at_sizes(name + "-at-odd-sizes", axes.Each(Odd), tuning)) continue;
    Probe probe = trial.Draw(name);
    probe.call.tuning = tuning;
    trial.Apply(probe, rule);
  }
  const Lens on_gradients = [](Rule inner) { return OnGradients(std::move(inner)); };
  SweepMillions(trial, on_gradients);
  SweepPadding(trial, on_gradients);
  SweepCorners(trial, rule);
  SweepSettings(trial, rule);
  for (const at::ScalarType dtype : {at::kHalf, at::kBFloat16}) {
    const std::optional<Probe> probe = trial.InDtype(trial.Draw(DtypeName(dtype)), dtype);
    // A forward that is wrong there is PRC-01's to report.
    if (probe && !probe->own_dtype && trial.Passes(*probe)) trial.Apply(*probe, rule);
  }
  trial.Apply(trial.Draw("transposed-cotangent"), OnGradients(values, AsFromATranspose));
  trial.Apply(trial.Draw("expanded-cotangent"), OnGradients(values, AsFromASum));
}

ASSAY_CHECK(CheckGradients, "CMP-02", kLast, "gradients",
            "gives the reference's gradients for inputs and weights");

}  // namespace assay::verify
