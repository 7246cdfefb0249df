#include "store/search.h"

#include <algorithm>
#include <span>

#include "base/text.h"
#include "store/packing/packs.h"

namespace assay::store {

bool Search::GoOn(Database& database) {
  constexpr int kVerdictsARead = 2000;
  const int64_t before = seen_;
  const std::string text = LowerCase(filter_.text);
  database.Read([&] {
    Rows rows = database.Query(
        "SELECT id, position, outcome != 'error', (?4 = '' OR outcome = ?4) "
        "AND (NOT ?5 OR loose_test IS 1) "
        "AND (?6 = '' OR instr(' ' || failed_checks || ' ', ' ' || ?6 || ' ')) "
        "AND (?7 = '' OR instr(lower(task || char(10) || reason), ?7) "
        "     OR (SELECT instr(lower(kernel_id), ?7) FROM jobs WHERE jobs.id = job)) "
        "FROM verdicts WHERE batch = ?1 AND id > ?2 ORDER BY id LIMIT ?3",
        batch_, cursor_, kVerdictsARead, filter_.outcome, static_cast<int>(filter_.loose_accepted),
        filter_.check, text);
    for (; rows.Next(); ++seen_) {
      cursor_ = rows[0].getInt64();
      if (sample_row_ == 0 && rows[2].getInt() != 0) sample_row_ = cursor_;
      if (rows[3].getInt() != 0) matches_.emplace_back(rows[1].getInt64(), cursor_);
    }
  });
  return seen_ > before;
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
