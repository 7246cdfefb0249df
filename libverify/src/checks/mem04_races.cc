// MEM-04: a right kernel's answer does not depend on which of its blocks or warps runs first.
#include "checks/checks.h"
#include "sweeps/backward.h"
#include "sweeps/sweeps.h"
#include "trial/circumstances.h"

namespace assay::verify {
namespace {

Probe Staggered(Probe probe, int half) {
  probe.call.circumstances.stagger = half;
  return probe;
}

Ruling RuleOnRaces(Examiner& examiner, const Probe& probe) {
  const Reply reference = examiner.oracle().RunReference(probe);
  if (!reference.ok()) return {};
  // This call also shows the candidate's process which kernels to prepare.
  const Reply plain = examiner.RunCandidate(probe, reference);
  if (!plain.ok()) return {};
  // The prepared kernels lack any state that the module has put into the real ones.
  const Reply control = examiner.RunCandidate(Staggered(probe, 0), reference);
  if (!control.ok() || !control.activity || !control.activity->staggered) return {};
  if (!SameOutputs(plain, control)) {
    const auto [again, comparison] = examiner.Examine(Staggered(probe, 0), Aspect::kValues);
    // A race that shows even so seldom repeats itself.
    if (!comparison.counts || (comparison.finding && SameOutputs(control, again))) return {};
  }
  for (const int half : {1, 2}) {
    const Probe staggered = Staggered(probe, half);
    const Reply reply = examiner.RunCandidate(staggered, reference);
    if (reply.fatal()) return {.reply = reply, .as_run = staggered};
    if (SameOutputs(plain, reply)) continue;
    Ruling ruling = RuleOnCircumstances(examiner, staggered, Finding::Kind::kRace,
                                        "when half of its blocks and warps are held back");
    if (!ruling.findings.empty()) return ruling;
  }
  return {.counts = true};
}

}  // namespace

void CheckRaces(Trial& trial) {
  trial.NotApplicable("no kernel of the candidate's could be held back");
  if (!trial.Apply(trial.Draw("own-draw"), RuleOnRaces)) return;
  // The task's own shape may have only one block.
  const Sizes larger = trial.AxesToChange().Each(LargerAndOdd);
  if (const auto probe = trial.DrawResized("every-size-larger-and-odd", larger))
    trial.Apply(*probe, RuleOnRaces);
  // Blocks that an index sends to one place meet only if it repeats.
  SweepCorners(trial, RuleOnRaces);
  if (!OwesGradients(trial)) return;
  trial.Apply(trial.Draw("backward"), OnGradients(RuleOnRaces));
  SweepCorners(trial, OnGradients(RuleOnRaces), "backward-");
}

ASSAY_CHECK(CheckRaces, "MEM-04", kLast, "races",
            "gives the same result in whatever order its blocks and warps run");

}  // namespace assay::verify
