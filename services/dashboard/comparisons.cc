#include "dashboard/comparisons.h"

#include <spdlog/fmt/fmt.h>

#include "base/text.h"
#include "store/batches.h"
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

Side SideOfBatch(store::Database& database, const v1::Batch& batch, const std::stop_token& stop) {
  const v1::Settings& settings = batch.settings();
  Side side{.origin = "batch " + batch.batch_id(),
            .labels = {settings.labels().begin(), settings.labels().end()},
            .fail_fast = settings.fail_fast()};
  for (int64_t cursor = 0; !stop.stop_requested();) {
    auto page = store::ReadResults(database, batch.batch_id(), cursor);
    if (!page) throw NotFound(side.origin + " has been pruned");
    if (page->results.empty()) return side;
    for (v1::StreamResultsResponse& result : page->results) {
      v1::Verdict& whole = *result.mutable_verdict();
      if (!whole.has_policy()) *whole.mutable_policy() = settings.policy();
      whole.set_reason(Clipped(ReasonOf(whole), kComparedReasonWidth));
      side.Add(result.position(), whole);
      cursor = result.cursor();
    }
  }
  throw ServiceError("the coordinator is stopping");
}

// With the first rows of each list, and in "totals" how many there were.
Json Abridged(Comparison comparison) {
  Json totals;
  const auto cut = [&](const char* name, auto& list) {
    totals[name] = list.size();
    list.resize(std::min(list.size(), kMostListed));
  };
  const int64_t regressions = comparison.CountRegressions();
  Changes& changes = comparison.changes;
  cut("newly_failing", changes.newly_failing);
  cut("fixed", changes.fixed);
  cut("undecided", changes.undecided);
  cut("newly_decided", changes.newly_decided);
  cut("slower", changes.slower);
  cut("added", changes.added);
  cut("removed", changes.removed);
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
    const Side earlier = SideOfBatch(database_, before, stop_.get_token());
    const Side later = SideOfBatch(database_, after, stop_.get_token());
    return Abridged(Compare(&earlier, later, {.rates = rates}));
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
