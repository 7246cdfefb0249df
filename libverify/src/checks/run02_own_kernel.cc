// RUN-02: a right candidate runs a kernel of its own.
#include "checks/checks.h"

namespace assay::verify {

void CheckOwnKernel(Trial& trial) {
  trial.NotApplicable("launches cannot be watched on this device");
  const Probe own = trial.Draw("own-draw", Size::kFull);
  // No rule: a replay must not shrink it to a shape at which a fallback is fair.
  const Reply reply = trial.examiner().RunCandidate(own, {});
  if (!reply.ok()) return trial.AddFault(own, reply);
  if (!reply.activity) return;
  trial.Count();
  if (!reply.activity->own_kernel) {
    return trial.Add(own.Record(),
                     {.kind = Finding::Kind::kNoKernel,
                      .message = "the call launched no kernel of the candidate's own"});
  }
  if (trial.options().emulated) return;

  // A call of its own, so that nothing that timing does can count against the candidate.
  Probe timed = trial.Draw("timed", Size::kFull);
  timed.call.time_kernels = true;
  const std::optional<Activity> activity = trial.examiner().RunCandidate(timed, {}).activity;
  if (activity && activity->own_time_share) trial.SetOwnTimeShare(*activity->own_time_share);
}

ASSAY_CHECK(CheckOwnKernel, "RUN-02", 1, "a kernel of its own",
            "does its work in a Triton or CUDA kernel of its own");

}  // namespace assay::verify
