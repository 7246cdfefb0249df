#include "trial/opening.h"

#include "probe/stand_in.h"
#include "trial/circumstances.h"
#include "trial/loose.h"
#include "trial/trial.h"

namespace assay::verify {
namespace {

// Whether the candidate uses random numbers, but not the ones that the reference gets.
bool DrawsOtherRandomNumbers(Examiner& examiner, Probe probe) {
  const Reply reference = examiner.oracle().RunReference(probe);
  const Reply first = examiner.RunCandidate(probe, reference);
  if (!first.ok() || first.random_trace == reference.random_trace) return false;
  ++probe.call.random_state;
  const Reply second = examiner.RunCandidate(probe, reference);
  return second.ok() && !SameOutputs(first, second);
}

// Where values may differ for a reason that is not the candidate's fault, a miss proves nothing.
std::optional<Stumble> RequireComparable(Examiner& examiner, Observer& observer) {
  std::string doubt = examiner.weight_map().doubt();
  if (doubt.empty() && !examiner.oracle().draws_random_numbers()) return std::nullopt;
  const Probe own = examiner.oracle().Draw(kOwnInputs, Size::kFull);
  const Examination examination = examiner.Examine(own);
  if (!examination.reply.ok()) return Stumble{own, examination.reply};
  const std::optional<Finding>& finding = examination.comparison.finding;
  if (!finding || IsToleranceFree(*finding) || finding->rounding != Finding::Rounding::kUnspecified)
    return std::nullopt;

  if (doubt.empty() && DrawsOtherRandomNumbers(examiner, own)) {
    doubt = "the candidate draws its random numbers in another way";
  }
  if (doubt.empty()) return std::nullopt;
  // The candidate chose that form, so the miss stays in the evidence for its reward.
  Finding miss = *finding;
  miss.severity = Finding::Severity::kInconclusive;
  observer.OnCheck(Trial("CMP-01", examiner).Run([&](Trial& trial) {
    trial.Count();
    trial.Add(own.Record(), miss);
  }));
  throw Halt{Outcome::kInconclusive, Stage::kCall, "values differ, but " + doubt};
}

// A candidate that is written for one shape would refuse or fail every probe at the stand-in's.
void ConsiderStandIn(Examiner& examiner, Observer& observer) {
  Oracle& oracle = examiner.oracle();
  if (!oracle.stand_in()) return;
  Probe small = oracle.Draw("stand-in", Size::kSmall);
  // A tile that fits the full size may overrun this one, and still give the right values.
  small.call.circumstances.poison = Poison{.guards = 0xFF};
  const auto [reply, comparison] = examiner.Examine(small, Aspect::kValues);
  const bool alike =
      reply.ok() && reply.stray_store.empty() && comparison.counts &&
      !IsFarWorse(comparison, examiner.first_answer().value_or(Comparison{.counts = true}));
  if (alike) oracle.AdoptStandIn();
  observer.OnNote(c10::str("the task is large, so ",
                           alike ? "all but the loose test, CMP-01 and RUN-02 ran with "
                                 : "other shapes were derived from one with ",
                           "its sizes cut from ",
                           DescribeChanges(oracle.terms().own, oracle.stand_in()->changes)));
}

std::optional<Stumble> Construct(Examiner& examiner) {
  const Probe own = examiner.oracle().Draw(kOwnInputs, Size::kFull);
  if (Reply built = examiner.Prepare(own); !built.ok()) return Stumble{own, std::move(built)};
  return std::nullopt;
}

}  // namespace

std::optional<Stumble> Open(Examiner& examiner, Observer& observer) {
  if (auto stumble = Construct(examiner)) return stumble;
  if (examiner.options().skip_loose_test) {
    // Tells how many configurations there are.
    const Probe own = examiner.oracle().Draw(kOwnInputs, Size::kFull);
    if (Reply reply = examiner.RunCandidate(own, {}); reply.fatal())
      return Stumble{own, std::move(reply)};
  } else {
    const LooseResult loose = RunLooseTest(examiner, observer);
    if (loose.probe) return Stumble{*loose.probe, loose.reply};
    observer.OnLooseTest(loose.accepted);
    if (auto stumble = RequireComparable(examiner, observer)) return stumble;
  }
  ConsiderStandIn(examiner, observer);
  return std::nullopt;
}

}  // namespace assay::verify
