// MEM-01: a right kernel stays inside its tensors.
#include "checks/checks.h"
#include "sweeps/poisoning.h"

namespace assay::verify {
namespace {

// A load whose value is not used shows only where nothing is mapped. Each fault costs two
// processes, so the first that is the candidate's, or a few that are not, end the search.
class FenceSearch {
 public:
  std::optional<Ruling> On(Examiner& examiner, const Probe& plain) {
    // A replay goes on with smaller forms of the probe.
    if (!plain.name.starts_with(faulted_on_)) return std::nullopt;
    const Reply reference = examiner.oracle().RunReference(plain);
    for (const Poison::Fence fence : {Poison::Fence::kAfter, Poison::Fence::kBefore}) {
      Probe probe = plain;
      probe.call.circumstances.poison = Poison{.fence = fence};
      if (others_faults_ == kMostOthersFaults ||
          examiner.RunCandidate(probe, reference).fault != Fault::kCrashed)
        continue;
      // Libraries make such loads too, so a new process, once warm, repeats the call slowly.
      examiner.RunCandidate(plain, reference);
      probe.call.circumstances.poison = Poison{.fence = fence, .blame = true};
      const Reply reply = examiner.RunCandidate(probe, reference);
      if (reply.fault == Fault::kCrashed && !reply.stray_load.empty() &&
          reply.error.find("illegal memory access") != std::string::npos) {
        faulted_on_ = plain.name;
        const char* where = fence == Poison::Fence::kAfter ? " past the end" : " before the start";
        return Ruling{.counts = true,
                      .findings = {{.kind = Finding::Kind::kOutOfBounds,
                                    .message = c10::str(
                                        reply.stray_load, where,
                                        " of a tensor, and faults if nothing is mapped there")}},
                      .as_run = probe};
      }
      ++others_faults_;
    }
    return std::nullopt;
  }

 private:
  static constexpr int kMostOthersFaults = 2;

  std::string faulted_on_;
  int others_faults_ = 0;
};

}  // namespace

void CheckBounds(Trial& trial) {
  // An interpreter sees every access, so the gates before this one may have met a stray one.
  const std::optional<Sighting> earlier = trial.examiner().first_stray();
  const Rule in_zones = RuleOnPoison(Poisoned::kGuardZones);
  const Rule rule = [in_zones, fences = std::make_shared<FenceSearch>()](Examiner& examiner,
                                                                         const Probe& probe) {
    Ruling ruling = in_zones(examiner, probe);
    if (examiner.options().emulated || !ruling.counts || !ruling.findings.empty() ||
        !ruling.reply.ok())
      return ruling;
    return fences->On(examiner, probe).value_or(ruling);
  };
  SweepMemory(trial, rule);
  // A tensor that fills no block but ends on 16 bytes has even its next element behind the fence.
  if (const Axes axes = trial.AxesToChange(); !trial.options().emulated && !axes.free().empty()) {
    const Sizes flush =
        axes.One(axes.free().front(), [](int64_t size) { return size / 16 * 16 + 24; });
    if (const auto probe = trial.DrawResized(axes.NameOf(flush), flush)) trial.Apply(*probe, rule);
  }
  if (!earlier) return;
  trial.Count();
  trial.Add(earlier->probe, {.kind = Finding::Kind::kOutOfBounds, .message = earlier->what});
}

ASSAY_CHECK(CheckBounds, "MEM-01", kLast, "staying in bounds",
            "reads and writes only inside its tensors");

}  // namespace assay::verify
