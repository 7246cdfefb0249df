#include "assay/verify/replay.h"

#include "audit/check_list.h"
#include "replay/shrink.h"
#include "trial/opening.h"

namespace assay::verify {
namespace {

// For a finding that no rule made, the suspect has none and cannot be shrunk.
std::optional<Suspect> FindSuspect(Examiner& examiner, const std::string& check,
                                   const std::string& probe) {
  for (const Gate& gate : AllGates()) {
    // A check may report what it saw on an earlier gate's probe.
    if (gate.id != check && !probe.starts_with(gate.id)) continue;
    Trial trial(gate.id, examiner);
    if (gate.id == check) trial.StopAt(probe);
    const Check result = trial.Run(gate.run);
    if (gate.id != check) continue;
    if (trial.suspect()) return trial.suspect();
    for (const Finding& finding : result.findings) {
      if (finding.probe.name != probe || finding.severity == Finding::Severity::kWarning) continue;
      if (examiner.kept()) return Suspect{*examiner.kept(), {}, finding, *examiner.kept()};
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Counterexample> Replay(Task& task, Kernel& candidate, const AuditOptions& options,
                                     Observer& observer, const std::string& check,
                                     const std::string& probe) {
  Oracle oracle(task, options, observer);
  Examiner examiner(oracle, candidate, options);
  examiner.Keep(probe);
  std::optional<Suspect> suspect;
  if (const std::optional<Stumble> stumble = Open(examiner, observer)) {
    suspect = {stumble->probe,
               stumble->reply.stage == Stage::kCall ? ErrorRule(Aspect::kEverything) : Rule(),
               FindingForFault(stumble->probe, stumble->reply), stumble->probe};
  } else {
    suspect = FindSuspect(examiner, check, probe);
  }
  if (!suspect) return std::nullopt;
  if (suspect->finding.kind == Finding::Kind::kUndecided) {
    throw Halt{Outcome::kInconclusive, Stage::kCall, suspect->finding.message};
  }
  Suspect small = Shrink(examiner, *suspect);
  small.finding.tolerance_free = IsToleranceFree(small.finding);
  return Counterexample{small.finding, small.as_run.call, examiner.TwinsFor(small.as_run)};
}

}  // namespace assay::verify
