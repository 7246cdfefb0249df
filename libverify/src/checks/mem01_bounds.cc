// MEM-01: a right kernel stays inside its tensors.
#include "checks/checks.h"
#include "trial/poisoning.h"

namespace assay::verify {

void CheckBounds(Trial& trial) {
  // An interpreter sees every store, so the gates before this one may have met a stray one.
  const std::optional<SeenStray> earlier = trial.examiner().first_stray();
  TryPoisons(trial, Poisoned::kGuardZones);
  if (!earlier) return;
  trial.Count();
  trial.Add(earlier->probe, {.kind = Finding::Kind::kOutOfBounds, .message = earlier->store});
}

ASSAY_CHECK(CheckBounds, "MEM-01", kLast, "staying in bounds",
            "reads and writes only inside its tensors");

}  // namespace assay::verify
