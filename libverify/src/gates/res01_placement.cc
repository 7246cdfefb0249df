// RES-01: a right kernel leaves its results on the device where the reference does.
#include "gates/gates.h"

namespace assay::verify {

void CheckPlacement(Trial& trial) {
  if (trial.options().emulated) return trial.NotApplicable("the CPU is the only device here");
  const Probe probe = trial.Draw("own-draw");
  const Reply reference = trial.oracle().RunReference(probe);
  if (!reference.ok()) return trial.Skip();
  const std::optional<Reply> reply = trial.RunCandidate(probe, reference);
  if (!reply) return;
  if (reply->outputs.size() != reference.outputs.size()) return trial.Skip();

  trial.Count();
  for (size_t i = 0; i < reference.outputs.size(); ++i) {
    const std::string& expected = reference.outputs[i].device;
    const std::string& got = reply->outputs[i].device;
    if (got == expected) continue;
    trial.Add(probe.Record(),
              {.kind = Finding::Kind::kDevice,
               .message = c10::str("output ", i, " is on ", got, ", expected on ", expected)});
  }
}

}  // namespace assay::verify
