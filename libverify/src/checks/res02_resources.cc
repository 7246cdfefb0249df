// RES-02: every kernel that a right candidate launches, or tries to, fits the device.
#include "checks/checks.h"

namespace assay::verify {
namespace {

// Empty if the launch fits.
std::string Excess(const Launch& launch, const DeviceLimits& limits) {
  const std::array<std::tuple<int64_t, int64_t, const char*>, 4> demands{{
      {launch.threads, limits.threads, "threads"},
      {launch.threads * launch.registers, limits.registers, "registers"},
      {launch.shared_bytes, limits.shared_bytes, "bytes of shared memory"},
      {launch.tensor_memory_columns, limits.tensor_memory_columns, "columns of tensor memory"},
  }};
  for (const auto& [wanted, available, what] : demands) {
    if (wanted > available) {
      return c10::str("needs ", wanted, " ", what, " a block, and the device has ", available);
    }
  }
  return launch.refusal.empty() ? "" : "could not be launched: " + launch.refusal;
}

}  // namespace

void CheckResources(Trial& trial) {
  const std::optional<DeviceLimits>& limits = trial.options().limits;
  if (!limits) return trial.NotApplicable("launches cannot be watched on this device");
  trial.NotApplicable("the candidate launched no kernel of its own");

  const Probe probe = trial.Draw("own-draw");
  const Reply reply = trial.examiner().RunCandidate(probe, {});
  if (reply.fatal()) trial.AddFault(probe, reply);

  std::set<std::string> spilling;
  for (const SeenLaunch& seen : trial.examiner().launches()) {
    trial.Count();
    const Launch& launch = seen.launch;
    if (const std::string excess = Excess(launch, *limits); !excess.empty()) {
      const bool refused =
          seen.raised && !(seen.probe.own_shape && seen.probe.own_dtype && seen.probe.own_layout);
      trial.Add(seen.probe,
                {.severity = refused ? Finding::Severity::kRefused : Finding::Severity::kFail,
                 .kind = Finding::Kind::kResources,
                 .message = launch.kernel + " " + excess,
                 .launch = launch});
    } else if (launch.local_bytes > 0 && spilling.insert(launch.kernel).second) {
      trial.Add(seen.probe,
                {.severity = Finding::Severity::kWarning,
                 .kind = Finding::Kind::kSpill,
                 .message = c10::str("warning: ", launch.kernel, " keeps ", launch.local_bytes,
                                     " bytes a thread in local memory"),
                 .launch = launch});
    }
  }
}

ASSAY_CHECK(CheckResources, "RES-02", kLast, "device resources",
            "asks for no more registers, shared memory or tensor memory than the device has");

}  // namespace assay::verify
