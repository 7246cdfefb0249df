// ORD-01: over a long reduction, a right kernel errs no more than a reordered sum may.
#include "gates/gates.h"
#include "resize.h"

namespace assay::verify {
namespace {

// Kernels that size their blocks by the axis take minutes to compile beyond these.
constexpr int64_t kLongAxis = 8192;
constexpr int64_t kMaxStretch = 16;
constexpr int kMaxStretchedAxes = 2;

// With terms of one sign the running sum grows, and its rounding errors with it.
Probe WithOneSign(const Probe& probe) {
  return WithInputs(probe, [](const at::Tensor& x) { return x.abs(); });
}

}  // namespace

void CheckLongReductions(Trial& trial) {
  const Probe own = trial.Draw("one-sign");
  if (!own.HasVariableInput()) return trial.NotApplicable(kNoFloatingInput);
  trial.Judge(WithOneSign(own));

  Oracle& oracle = trial.oracle();
  const std::vector<int64_t> sizes = DistinctSizes(own.call.inputs);
  int stretched = 0;
  for (const int64_t size : sizes) {
    const int64_t length = size * std::min(kMaxStretch, kLongAxis / size);
    if (length <= size || stretched == kMaxStretchedAxes) continue;
    const std::optional<Probe> probe =
        Resized(oracle, trial.Draw(c10::str("size-", size, "-to-", length)), {{size, length}});
    if (!probe) continue;
    // An axis is reduced if the output does not grow with it. Scans and norms keep theirs, which
    // is nearly always the innermost.
    if (size == sizes.front() || oracle.HasOwnOutputShapes(oracle.RunReference(*probe))) {
      trial.Judge(WithOneSign(*probe));
      ++stretched;
    }
  }
}

}  // namespace assay::verify
