#include "dashboard/comparisons.h"

#include <spdlog/fmt/fmt.h>

#include "base/text.h"
#include "store/batches.h"
#include "store/packing/outlines.h"
#include "store/packing/packs.h"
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

void Together(const std::function<void()>& one, const std::function<void()>& other) {
  std::future<void> beside = std::async(std::launch::async, one);
  other();
  beside.get();
}

// It has its own connection, since it reads without a pause.
class BatchSide {
 public:
  BatchSide(const std::filesystem::path& database, const v1::Batch& batch, bool for_rates,
            const std::stop_token& stop)
      : database_(database, store::Database::ReadOnly()),
        settings_(batch.settings()),
        side_{.origin = "batch " + batch.batch_id(),
              .labels = {settings_.labels().begin(), settings_.labels().end()},
              .fail_fast = settings_.fail_fast(),
              .for_rates = for_rates},
        batch_id_(batch.batch_id()),
        rows_(batch.total()) {
    side_.kernels.resize(batch.total());
    const auto take = [&](int64_t row, int64_t position, std::string_view part) {
      rows_.at(position) = row;
      side_.AddComparedPart(position, part);
    };
    const int64_t row = RowOf(database_, batch_id_);
    database_.Read([&] {
      for (int64_t cursor = 0; VisitOutlines(database_, row, store::kCompared, cursor, take);) {
        if (stop.stop_requested()) throw ServiceError("the coordinator is stopping");
      }
    });
    if (side_.size < batch.total()) throw NotFound(side_.origin + " has been pruned");
  }

  // Unpacks the verdicts that these matches have on this side.
  void KeepForListing(const std::vector<Match>& matches, int64_t Match::*place) {
    // By row, so that each pack is opened once.
    std::map<int64_t, int64_t> positions;
    for (const Match& match : matches) {
      if (match.*place >= 0) positions[rows_.at(match.*place)] = match.*place;
    }
    RowOf(database_, batch_id_);  // It may have been pruned since.
    database_.Read([&] {
      store::PackReader packs(database_);
      for (const auto& [row, position] : positions) {
        auto whole = store::MessageFrom<v1::Verdict>(packs.VerdictAt(row));
        if (!whole.has_policy()) *whole.mutable_policy() = settings_.policy();
        whole.set_reason(Clipped(ReasonOf(whole), kComparedReasonWidth));
        side_.KeepForListing(position, whole);
      }
    });
  }

  [[nodiscard]] const Side& side() const { return side_; }

 private:
  store::Database database_;
  const v1::Settings settings_;
  Side side_;
  const std::string batch_id_;
  // By position.
  std::vector<int64_t> rows_;
};

// With the first rows of each list, and in "totals" how many there were.
Json Abridged(BatchSide& before, BatchSide& after, bool rates) {
  Comparison comparison = Compare(&before.side(), after.side(), {.rates = rates});
  Json totals;
  const auto cut = [&](const char* name, auto& list) {
    totals[name] = list.size();
    list.resize(std::min(list.size(), kMostListed));
  };
  const int64_t regressions = comparison.CountRegressions();
  Changes& changes = comparison.changes;
  std::vector<Match> listed;
  for (const auto& [name, list] : {std::pair("newly_failing", &changes.newly_failing),
                                   {"fixed", &changes.fixed},
                                   {"undecided", &changes.undecided},
                                   {"newly_decided", &changes.newly_decided},
                                   {"slower", &changes.slower},
                                   {"added", &changes.added},
                                   {"removed", &changes.removed}}) {
    cut(name, *list);
    listed.insert(listed.end(), list->begin(), list->end());
  }
  Together([&] { before.KeepForListing(listed, &Match::before); },
           [&] { after.KeepForListing(listed, &Match::after); });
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
    std::optional<BatchSide> earlier;
    std::optional<BatchSide> later;
    Together([&] { earlier.emplace(database_, before, rates, stop_.get_token()); },
             [&] { later.emplace(database_, after, rates, stop_.get_token()); });
    return Abridged(*earlier, *later, rates);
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
