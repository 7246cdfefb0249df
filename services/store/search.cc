#include "store/search.h"

#include <algorithm>
#include <span>

#include "base/text.h"
#include "store/packing/outlines.h"
#include "store/packing/packs.h"

namespace assay::store {

bool Search::GoOn(Database& database) {
  const std::string text = LowerCase(filter_.text);
  const auto take = [&](int64_t row, int64_t position, std::string_view entry) {
    const Listing listing{Fields(entry)};
    ++seen_;
    if (sample_row_ == 0 && listing.outcome != v1::OUTCOME_ERROR) sample_row_ = row;
    if (filter_.outcome.value_or(listing.outcome) == listing.outcome &&
        (!filter_.loose_accepted || listing.loose_accepted) &&
        (filter_.check.empty() || listing.Failed(filter_.check)) && listing.Mentions(text))
      matches_.emplace_back(position, row);
  };
  return database.Read([&] { return VisitOutlines(database, batch_, kListed, cursor_, take); });
}

std::map<int64_t, v1::Verdict> Search::Page(Database& database, int64_t offset, int64_t most) {
  const auto first = matches_.begin() + std::min(offset, matches());
  const auto last = first + std::min(most, matches_.end() - first);
  std::nth_element(matches_.begin(), first, matches_.end());
  std::nth_element(first, last, matches_.end());
  // So that each pack is opened once.
  std::sort(first, last, [](auto one, auto other) { return one.second < other.second; });
  return database.Read([&] {
    std::map<int64_t, v1::Verdict> page;
    PackReader packs(database);
    for (const auto& [position, row] : std::span(first, last))
      page[position] = MessageFrom<v1::Verdict>(packs.VerdictAt(row));
    return page;
  });
}

std::optional<v1::Verdict> Search::Sample(Database& database) const {
  if (sample_row_ == 0) return std::nullopt;
  return database.Read(
      [&] { return MessageFrom<v1::Verdict>(PackReader(database).VerdictAt(sample_row_)); });
}

std::set<std::string> DevicesOf(Database& database, int64_t batch) {
  return database.Read([&] {
    std::set<std::string> devices;
    for (Rows rows = database.Query(
             "SELECT device FROM outcome_counts WHERE batch = ? AND device != ''", batch);
         rows.Next();)
      devices.insert(rows[0].getString());
    return devices;
  });
}

}  // namespace assay::store
