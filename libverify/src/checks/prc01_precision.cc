// PRC-01: a right kernel delivers the precision of each dtype that it accepts.
#include "checks/gates.h"

namespace assay::verify {

void CheckPrecision(Trial& trial) {
  for (const at::ScalarType dtype : {at::kFloat, at::kHalf, at::kBFloat16}) {
    const Probe probe = trial.Draw(DtypeName(dtype));
    if (!probe.HasVariableInput()) return trial.NotApplicable(kNoFloatingInput);
    if (const std::optional<Probe> converted = trial.InDtype(probe, dtype)) trial.Judge(*converted);
  }
}

}  // namespace assay::verify
