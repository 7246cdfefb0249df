// RES-01: a right kernel leaves its results on the device where the reference does.
#include "checks/checks.h"

namespace assay::verify {
namespace {

Ruling RuleOnDevices(Examiner& examiner, const Probe& probe) {
  examiner.Anticipate(probe);
  const Reply reference = examiner.oracle().RunReference(probe);
  if (!reference.ok()) return {};
  Ruling ruling{.reply = examiner.RunCandidate(probe, reference)};
  ruling.counts = ruling.reply.outputs.size() == reference.outputs.size();
  for (size_t i = 0; ruling.counts && i < reference.outputs.size(); ++i) {
    const std::string& expected = reference.outputs[i].device;
    const std::string& got = ruling.reply.outputs[i].device;
    if (got == expected) continue;
    ruling.findings.push_back(
        {.kind = Finding::Kind::kDevice,
         .message = c10::str("output ", i, " is on ", got, ", expected on ", expected)});
  }
  return ruling;
}

}  // namespace

void CheckPlacement(Trial& trial) {
  if (trial.options().emulated) return trial.NotApplicable("the CPU is the only device here");
  trial.Apply(trial.Draw("own-draw"), RuleOnDevices);
}

ASSAY_CHECK(CheckPlacement, "RES-01", kLast, "device placement",
            "returns its results on the device that its inputs are on");

}  // namespace assay::verify
