#include "verdict/rates/comparison.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <future>

namespace assay {
namespace {

bool IsPartial(const Side& side) { return side.missing > 0 || side.cancelled > 0; }

// One id's kernel on one side.
struct Placed {
  const Side& side;
  const Side::Kernel& kernel;
};

bool HaveTheSameTexts(const Side::Kernel& one, const Side::Kernel& other) {
  return one.reference != 0 && one.reference == other.reference && one.candidate != 0 &&
         one.candidate == other.candidate;
}

// A busy card lengthens the time alone, and a faster reference lowers the speed-up alone.
bool GotSlower(const Placed& before, const Placed& after, double percent) {
  if (before.kernel.speed < 0 || after.kernel.speed < 0 ||
      HaveOtherTasks(before.kernel, after.kernel) ||
      before.side.devices[before.kernel.device] != after.side.devices[after.kernel.device])
    return false;
  const Side::Speed& then = before.side.speeds[before.kernel.speed];
  const Side::Speed& now = after.side.speeds[after.kernel.speed];
  const double factor = 1 + percent / 100;
  return now.speedup_high < then.speedup_low && now.speedup * factor < then.speedup &&
         now.median >= then.median * factor;
}

// Null if there is nothing to tell.
std::vector<Match>* ListFor(const Placed& before, const Placed& after, double slower_percent,
                            Changes& changes) {
  const v1::Outcome then = before.kernel.outcome;
  const v1::Outcome now = after.kernel.outcome;
  if (!IsDecided(now)) return &changes.undecided;
  if (!IsDecided(then)) return &changes.newly_decided;
  if (then != now) return now == v1::OUTCOME_FAIL ? &changes.newly_failing : &changes.fixed;
  return now == v1::OUTCOME_PASS && GotSlower(before, after, slower_percent) ? &changes.slower
                                                                             : nullptr;
}

Changes CompareIds(const Side& before, const Side& after, double slower_percent,
                   std::vector<std::string>& warnings) {
  // Most ids are where they were, and need no search.
  const auto has_stayed = [&](int64_t position) {
    return position < std::min(std::ssize(before.kernels), std::ssize(after.kernels)) &&
           before.kernels[position].id == after.kernels[position].id;
  };
  ByFingerprint<int64_t> moved;
  before.ForEach([&](int64_t position, const Side::Kernel& kernel) {
    if (!has_stayed(position)) moved[kernel.id] = position;
  });
  const auto match_of = [&](int64_t then, int64_t now) {
    return Match{then, now, before.kernels[then].outcome == v1::OUTCOME_PASS};
  };
  Changes changes;
  int64_t other_task = 0;
  int64_t unexplained = 0;
  after.ForEach([&](int64_t position, const Side::Kernel& now) {
    int64_t earlier = position;
    if (!has_stayed(position)) {
      const auto found = moved.find(now.id);
      earlier = found == moved.end() ? -1 : std::exchange(found->second, -1);
    }
    if (earlier < 0) return changes.added.push_back({.after = position});
    const Match match = match_of(earlier, position);
    const Side::Kernel& old = before.kernels[earlier];
    std::vector<Match>* list = ListFor({before, old}, {after, now}, slower_percent, changes);
    if (list != nullptr) list->push_back(match);
    if (HaveOtherTasks(old, now)) ++other_task;
    if ((list == &changes.newly_failing || list == &changes.fixed) && HaveTheSameTexts(old, now))
      ++unexplained;
  });
  for (const auto& [id, position] : moved) {
    if (position >= 0) changes.removed.push_back(match_of(position, -1));
  }
  std::ranges::sort(changes.removed, {}, &Match::before);
  for (std::vector<Match>* list : {&changes.undecided, &changes.removed})
    changes.lost_passes +=
        std::ranges::stable_partition(*list, &Match::had_passed).begin() - list->begin();
  if (std::ssize(changes.added) == after.size)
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
  if (before->reference_sha256() != after->reference_sha256()) return candidate ? "both" : "task";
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
    if (2 * after.size < before->size) {
      comparison.incomplete = true;
      comparison.warnings.emplace_back("The new side has fewer than half as many kernels.");
    }
    comparison.rates = CompareRates(*before, after, options.alpha, comparison.warnings);
  } else {
    comparison.changes = CompareIds(*before, after, options.slower_percent, comparison.warnings);
  }
  return comparison;
}

void FetchListed(const Changes& changes, Side& before, Side& after) {
  const auto fetch = [&changes](Side& side, int64_t Match::*place) {
    if (!side.fetch_for_listing) return;
    std::vector<int64_t> positions;
    for (const auto& [name, list] : kListsOfChanges) {
      for (const Match& match : changes.*list) {
        if (match.*place >= 0) positions.push_back(match.*place);
      }
    }
    side.fetch_for_listing(side, std::move(positions));
  };
  auto beside = std::async(std::launch::async, fetch, std::ref(before), &Match::before);
  fetch(after, &Match::after);
  beside.get();
}

}  // namespace assay
