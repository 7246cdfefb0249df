// PRC-02: a right kernel accumulates half inputs in fp32.
#include "gates/gates.h"

namespace assay::verify {
namespace {

// Equal terms round the same way at every step, so the errors pile up; random terms hide that.
// Any one value may happen to add exactly.
constexpr std::array kFills{0.1, 0.37, 0.83};

// Makes the products in a layer's sums equal too, and keeps the sums near the inputs' size.
Probe WithFilledMatrices(Examiner& examiner, const Probe& probe) {
  return examiner.WithWeights(probe, [](const at::Tensor& w, Weight::Role role) {
    if (role != Weight::Role::kParameter || w.squeeze().dim() < 2 || w.numel() == 0) return w;
    return at::full_like(w, 0.9 * static_cast<double>(w.size(0)) / static_cast<double>(w.numel()));
  });
}

}  // namespace

void CheckAccumulator(Trial& trial) {
  Examiner& examiner = trial.examiner();
  const Probe control = trial.Draw("control");
  if (!control.HasVariableInput()) return trial.NotApplicable(kNoFloatingInput);
  const bool fill_weights =
      examiner.HasChangeableWeights(control) && trial.Passes(WithFilledMatrices(examiner, control));

  for (const at::ScalarType dtype : {at::kHalf, at::kBFloat16}) {
    for (const double fill : kFills) {
      Probe probe = trial.Draw(c10::str(DtypeName(dtype), "-filled-with-", fill));
      // Each input gets its own value, or a difference of two would be zero.
      double value = fill;
      probe = WithInputs(probe, [&value](const at::Tensor& x) {
        return at::full_like(x, std::exchange(value, value * 0.7));
      });
      if (fill_weights) probe = WithFilledMatrices(examiner, probe);
      // A result in another dtype is PRC-01's to report.
      if (const auto converted = trial.InDtype(probe, dtype))
        trial.Judge(*converted, Aspect::kValues);
    }
  }
}

}  // namespace assay::verify
