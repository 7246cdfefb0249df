#include "verdict/rates/comparison.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <unordered_map>

namespace assay {
namespace {

bool IsPartial(const Side& side) { return side.missing > 0 || side.cancelled > 0; }

bool HasOtherTask(const Change& change) {
  return DiffersInText(change.before->reference_sha256(), change.after->reference_sha256());
}

// A busy card lengthens the time alone, and a faster reference lowers the speed-up alone.
bool GotSlower(const Change& change, double percent) {
  if (!change.before->has_timing() || !change.after->has_timing() || HasOtherTask(change) ||
      change.before->device() != change.after->device())
    return false;
  const v1::Timing& then = change.before->timing();
  const v1::Timing& now = change.after->timing();
  const double factor = 1 + percent / 100;
  return now.speedup_high() < then.speedup_low() && now.speedup() * factor < then.speedup() &&
         now.candidate().median() >= then.candidate().median() * factor;
}

// Null if there is nothing to tell.
std::vector<Match>* ListFor(const Change& change, double slower_percent, Changes& changes) {
  const v1::Outcome then = change.before->outcome();
  const v1::Outcome now = change.after->outcome();
  if (!IsDecided(*change.after)) return &changes.undecided;
  if (!IsDecided(*change.before)) return &changes.newly_decided;
  if (then != now) return now == v1::OUTCOME_FAIL ? &changes.newly_failing : &changes.fixed;
  return now == v1::OUTCOME_PASS && GotSlower(change, slower_percent) ? &changes.slower : nullptr;
}

Changes CompareIds(const Side& before, const Side& after, double slower_percent,
                   std::vector<std::string>& warnings) {
  std::unordered_map<std::string, Match> unmatched;
  before.verdicts.ForEach([&](int64_t position, const v1::Verdict& verdict) {
    unmatched[verdict.id()] = {.before = position,
                               .had_passed = verdict.outcome() == v1::OUTCOME_PASS};
  });
  Changes changes;
  int64_t other_task = 0;
  int64_t unexplained = 0;
  after.verdicts.ForEach([&](int64_t position, const v1::Verdict& verdict) {
    const auto earlier = unmatched.extract(verdict.id());
    if (!earlier) return changes.added.push_back({.after = position});
    Match& match = earlier.mapped();
    match.after = position;
    const Change change{before.verdicts.At(match.before), verdict};
    std::vector<Match>* list = ListFor(change, slower_percent, changes);
    if (list != nullptr) list->push_back(match);
    if (HasOtherTask(change)) ++other_task;
    if ((list == &changes.newly_failing || list == &changes.fixed) && change.Edited() == "neither")
      ++unexplained;
  });
  for (const auto& entry : unmatched) changes.removed.push_back(entry.second);
  std::ranges::sort(changes.removed, {}, &Match::before);
  for (std::vector<Match>* list : {&changes.undecided, &changes.removed})
    changes.lost_passes +=
        std::ranges::stable_partition(*list, &Match::had_passed).begin() - list->begin();
  if (std::ssize(changes.added) == after.verdicts.size())
    warnings.emplace_back(
        "No id is on both sides. For kernels that are sampled anew, use --rates.");
  if (other_task > 0)
    warnings.push_back(fmt::format("Kernels whose task's text changed: {}.", other_task));
  if (unexplained > 0) {
    warnings.push_back(
        fmt::format("Kernels whose verdict changed though their code did not: {}. The seed or the "
                    "set-up may differ, or they do not repeat themselves.",
                    unexplained));
  }
  return changes;
}

}  // namespace

std::string Change::Edited() const {
  if (!before || !after) return "";
  for (const v1::Verdict* verdict : {&*before, &*after}) {
    if (verdict->reference_sha256().empty() || verdict->candidate_sha256().empty()) return "";
  }
  const bool candidate = before->candidate_sha256() != after->candidate_sha256();
  if (HasOtherTask(*this)) return candidate ? "both" : "task";
  return candidate ? "candidate" : "neither";
}

Change Comparison::ChangeAt(const Match& match) const {
  Change change;
  if (match.before >= 0) change.before = before->verdicts.At(match.before);
  if (match.after >= 0) change.after = after->verdicts.At(match.after);
  return change;
}

Comparison Compare(const Side* before, const Side& after, const DiffOptions& options) {
  Comparison comparison{.before = before, .after = &after, .warnings = WarningsAbout(after, "new")};
  comparison.incomplete =
      IsPartial(after) || HasOnlyErrors(after) || (options.rates && CountDecided(after) == 0);
  if (before == nullptr) return comparison;
  comparison.incomplete |= IsPartial(*before);
  for (std::string& warning : WarningsAbout(*before, "old"))
    comparison.warnings.push_back(std::move(warning));
  comparison.differences = DifferencesInSetUp(*before, after);
  if (options.rates) {
    // No id says which are gone, and the few that are left could not show a rise.
    if (2 * after.verdicts.size() < before->verdicts.size()) {
      comparison.incomplete = true;
      comparison.warnings.emplace_back("The new side has fewer than half as many kernels.");
    }
    comparison.rates = CompareRates(*before, after, options.alpha, comparison.warnings);
  } else {
    comparison.changes = CompareIds(*before, after, options.slower_percent, comparison.warnings);
  }
  return comparison;
}

}  // namespace assay
