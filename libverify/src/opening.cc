#include "opening.h"

#include "loose_test.h"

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
std::optional<Stumble> RequireComparable(Examiner& examiner, const Probe& own) {
  std::string doubt = examiner.weight_map().doubt();
  if (doubt.empty() && !examiner.oracle().draws_random_numbers()) return std::nullopt;
  const Examination examination = examiner.Examine(own);
  if (!examination.reply.ok()) return Stumble{own, examination.reply};
  const std::optional<Finding>& finding = examination.comparison.finding;
  if (!finding || finding->ToleranceFree() || finding->rounding != Finding::Rounding::kNone)
    return std::nullopt;

  if (doubt.empty() && DrawsOtherRandomNumbers(examiner, own)) {
    doubt = "the candidate draws its random numbers in another way";
  }
  if (!doubt.empty()) {
    throw Halt{Halt::Outcome::kInconclusive, Stage::kCall, "values differ, but " + doubt};
  }
  return std::nullopt;
}

}  // namespace

std::optional<Stumble> Open(Examiner& examiner, Observer& observer) {
  const Probe own = examiner.oracle().Draw(kOwnInputs);
  if (Reply built = examiner.Prepare(own); !built.ok()) return Stumble{own, std::move(built)};
  if (examiner.options().skip_loose_test) return std::nullopt;
  const LooseResult loose = RunLooseTest(examiner);
  if (loose.probe) return Stumble{*loose.probe, loose.reply};
  observer.OnLooseTest(loose.accepted);
  return RequireComparable(examiner, own);
}

}  // namespace assay::verify
