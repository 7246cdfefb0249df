// PRC-01: a right kernel delivers the precision of each dtype that it accepts.
#include "checks/checks.h"

namespace assay::verify {

void CheckPrecision(Trial& trial) {
  trial.NotApplicable(kNoFloatingInput);
  std::set<std::string> names;
  for (const Term& term : trial.terms().tensors)
    names.insert(term.used.dtypes.begin(), term.used.dtypes.end());
  // Finest first, so that a finding which many dtypes share is told in the one that shows it best.
  std::vector<at::ScalarType> dtypes{at::kFloat, at::kHalf, at::kBFloat16};
  for (const std::string& name : names) {
    const at::ScalarType dtype = c10::getStringToDtypeMap().at(name);
    if (std::ranges::count(dtypes, dtype) == 0) dtypes.push_back(dtype);
  }
  for (const at::ScalarType dtype : dtypes) {
    if (!names.contains(DtypeName(dtype))) continue;
    const std::optional<Probe> converted = trial.InDtype(trial.Draw(DtypeName(dtype)), dtype);
    if (converted) trial.Judge(*converted);
  }
}

ASSAY_CHECK(CheckPrecision, "PRC-01", 7, "each dtype's precision",
            "is as precise as the dtype it is given: fp32, fp16 or bf16");

}  // namespace assay::verify
