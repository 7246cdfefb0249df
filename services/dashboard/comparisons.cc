#include "dashboard/comparisons.h"

#include <spdlog/fmt/fmt.h>

#include "store/compared_side.h"
#include "verdict/rates/comparison.h"

namespace assay::dashboard {
namespace {

constexpr size_t kMostListed = 100;
constexpr size_t kComparisonsKept = 32;
constexpr size_t kComparedReasonWidth = 200;

void RequireComparable(const v1::Batch& batch) {
  // Failures tend to come first, so a part would mislead.
  if (batch.finished() < batch.total()) {
    throw InputError(fmt::format("batch {} has only {} of its {} verdicts so far", batch.batch_id(),
                                 batch.finished(), batch.total()));
  }
}

// With the first rows of each list, and in "totals" how many there were.
Json Abridged(Side before, Side after, bool rates) {
  Comparison comparison = Compare(&before, after, {.rates = rates});
  Json totals;
  const auto cut = [&](const char* name, auto& list) {
    totals[name] = list.size();
    list.resize(std::min(list.size(), kMostListed));
  };
  const int64_t regressions = comparison.CountRegressions();
  for (const auto& [name, list] : kListsOfChanges) cut(name, comparison.changes.*list);
  FetchListed(comparison.changes, before, after);
  if (comparison.rates) cut("tasks", comparison.rates->tasks);
  std::string text;
  WriteAsJson(comparison, [&](std::string_view piece) { text += piece; });
  Json json = Json::parse(text);
  json["totals"] = totals;
  json["regressions"] = regressions;
  return json;
}

}  // namespace

std::optional<Json> Comparisons::Between(const v1::Batch& before, const v1::Batch& after,
                                         bool rates,
                                         std::chrono::steady_clock::time_point deadline) {
  RequireComparable(before);
  RequireComparable(after);
  const std::string key = fmt::format("{} {} {}", before.batch_id(), after.batch_id(), rates);
  const auto work = [this, before, after, rates] {
    const store::SideOptions options{rates, kComparedReasonWidth, stop_.get_token()};
    auto earlier = std::async(std::launch::async, store::ReadSide, database_, before, options);
    Side later = store::ReadSide(database_, after, options);
    return Abridged(earlier.get(), std::move(later), rates);
  };
  const auto finishes = [deadline](const Entry& entry) {
    return entry.result.wait_until(deadline) == std::future_status::ready;
  };
  const std::lock_guard lock(mutex_);
  auto found = std::ranges::find(entries_, key, &Entry::key);
  if (found == entries_.end()) {
    if (!entries_.empty() && !finishes(entries_.back())) return std::nullopt;
    if (entries_.size() == kComparisonsKept) entries_.pop_front();
    found = entries_.insert(entries_.end(), {key, std::async(std::launch::async, work)});
  }
  if (!finishes(*found)) return std::nullopt;
  try {
    return found->result.get();
  } catch (const std::exception&) {
    entries_.erase(found);  // It is told once, so that a passing fault is not remembered.
    throw;
  }
}

}  // namespace assay::dashboard
