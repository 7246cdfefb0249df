// PRC-01: a right kernel delivers the precision of each dtype that it accepts.
#include "checks/checks.h"

namespace assay::verify {

void CheckPrecision(Trial& trial) {
  for (const at::ScalarType dtype : {at::kFloat, at::kHalf, at::kBFloat16}) {
    const Probe probe = trial.Draw(DtypeName(dtype));
    if (!probe.HasVariableInput()) return trial.NotApplicable(kNoFloatingInput);
    if (const std::optional<Probe> converted = trial.InDtype(probe, dtype)) trial.Judge(*converted);
  }
}

ASSAY_CHECK(CheckPrecision, "PRC-01", 7, "each dtype's precision",
            "is as precise as the dtype it is given: fp32, fp16 or bf16");

}  // namespace assay::verify
