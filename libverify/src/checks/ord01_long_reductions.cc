// ORD-01: over a long reduction, a right kernel errs no more than a reordered sum may.
#include "checks/checks.h"
#include "probe/resize.h"

namespace assay::verify {
namespace {

// With terms of one sign the running sum grows, and its rounding errors with it.
Probe WithOneSign(const Probe& probe) {
  return WithInputs(probe, [](const at::Tensor& x) { return x.abs(); });
}

}  // namespace

void CheckLongReductions(Trial& trial) {
  const Probe own = trial.Draw("one-sign");
  if (!own.MayVaryAny()) return trial.NotApplicable(kNoFloatingInput);
  trial.Judge(WithOneSign(own));

  const Probe small = trial.Draw("one-sign", Size::kSmall);
  for (const Sizes& stretch : LongerReductions(trial.oracle(), small)) {
    if (const auto probe = trial.DrawResized(small.axes().NameOf(stretch), stretch)) {
      trial.Judge(WithOneSign(*probe));
    }
  }
}

ASSAY_CHECK(CheckLongReductions, "ORD-01", kLast, "long reductions",
            "errs on a long reduction no more than summing in another order would");

}  // namespace assay::verify
