// MEM-01: a right kernel stays inside its tensors.
#include "checks/checks.h"
#include "sweeps/poisoning.h"

namespace assay::verify {
namespace {

// A load whose value is not used shows only where nothing is mapped. Libraries make such loads too,
// so after a fault the call is made again, slowly, to see whose it is.
std::optional<Ruling> FindFaultAtFence(Examiner& examiner, const Probe& plain,
                                       Poison::Fence fence) {
  const Reply reference = examiner.oracle().RunReference(plain);
  Probe probe = plain;
  probe.call.circumstances.poison = Poison{.fence = fence};
  if (examiner.RunCandidate(probe, reference).fault != Fault::kCrashed) return std::nullopt;
  // The new process compiles and tunes in its first call.
  if (!examiner.RunCandidate(plain, reference).ok()) return std::nullopt;
  probe.call.circumstances.poison = Poison{.fence = fence, .blame = true};
  const Reply reply = examiner.RunCandidate(probe, reference);
  if (reply.fault != Fault::kCrashed || reply.stray_load.empty() ||
      reply.error.find("illegal memory access") == std::string::npos)
    return std::nullopt;
  const char* where = fence == Poison::Fence::kAfter ? " past the end" : " before the start";
  return Ruling{
      .counts = true,
      .findings = {{.kind = Finding::Kind::kOutOfBounds,
                    .message = c10::str(reply.stray_load, where,
                                        " of a tensor, and faults if nothing is mapped there")}},
      .as_run = probe};
}

}  // namespace

void CheckBounds(Trial& trial) {
  // An interpreter sees every access, so the gates before this one may have met a stray one.
  const std::optional<Sighting> earlier = trial.examiner().first_stray();
  const Rule in_zones = RuleOnPoison(Poisoned::kGuardZones);
  // Each fault costs two processes, so the first is the last that is looked for.
  const auto faulted = std::make_shared<std::string>();
  SweepMemory(trial, [in_zones, faulted](Examiner& examiner, const Probe& probe) {
    Ruling ruling = in_zones(examiner, probe);
    if (examiner.options().emulated || !ruling.counts || !ruling.findings.empty() ||
        !probe.name.starts_with(*faulted))
      return ruling;
    for (const Poison::Fence fence : {Poison::Fence::kAfter, Poison::Fence::kBefore}) {
      if (std::optional<Ruling> fault = FindFaultAtFence(examiner, probe, fence)) {
        *faulted = probe.name;
        return *fault;
      }
    }
    return ruling;
  });
  if (!earlier) return;
  trial.Count();
  trial.Add(earlier->probe, {.kind = Finding::Kind::kOutOfBounds, .message = earlier->what});
}

ASSAY_CHECK(CheckBounds, "MEM-01", kLast, "staying in bounds",
            "reads and writes only inside its tensors");

}  // namespace assay::verify
