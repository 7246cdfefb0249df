#include "dashboard/views/grid.h"

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"
#include "metrics/labels.h"
#include "verdict/check_titles.h"
#include "verdict/policy.h"
#include "verdict/policy_text.h"

namespace assay::dashboard {
namespace {

constexpr size_t kReasonWidth = 160;

v1::Outcome OutcomeShown(const std::string& show) {
  if (show.empty()) return v1::OUTCOME_UNSPECIFIED;
  if (show == "missed") return v1::OUTCOME_FAIL;
  for (const v1::Outcome outcome : metrics::ValuesOf<v1::Outcome>()) {
    if (show == ShortName(outcome)) return outcome;
  }
  throw InputError(R"("show" must be an outcome, or "missed")");
}

}  // namespace

size_t Grid::ColumnOf(const std::string& check) const {
  return std::find(columns_.begin(), columns_.end(), check) - columns_.begin();
}

void Grid::Add(int64_t position, const v1::Verdict& verdict) {
  if (!verdict.device().empty()) devices_.insert(verdict.device());
  if (verdict.has_policy()) policies_.insert(DescribePolicy(verdict.policy()));
  Row row{.position = position,
          .id = verdict.id(),
          .reason = Clipped(verdict.reason(), kReasonWidth),
          .outcome = verdict.outcome()};
  row.searchable = LowerCase(row.id + '\n' + verdict.task() + '\n' + row.reason);
  if (verdict.has_loose_test()) row.loose_test = verdict.loose_test();
  for (const v1::Check& check : verdict.checks()) {
    const size_t column = ColumnOf(check.id());
    if (column == kMostColumns) continue;
    if (column == columns_.size()) columns_.push_back(check.id());
    row.statuses.at(column) = check.status();
  }
  rows_.push_back(std::move(row));
}

std::vector<const Grid::Row*> Grid::Matches(const Filter& filter) const {
  const v1::Outcome outcome = OutcomeShown(filter.show);
  const bool missed = filter.show == "missed";
  const std::string text = LowerCase(filter.text);
  const size_t column = ColumnOf(filter.check);
  std::vector<const Row*> matches;
  if (!filter.check.empty() && column == columns_.size()) return matches;
  for (const Row& row : rows_) {
    if (outcome != v1::OUTCOME_UNSPECIFIED && row.outcome != outcome) continue;
    if (missed && !row.loose_test.value_or(false)) continue;
    if (!filter.check.empty() && row.statuses.at(column) != v1::Check::STATUS_FAIL) continue;
    if (row.searchable.find(text) != std::string::npos) matches.push_back(&row);
  }
  return matches;
}

Json Grid::Select(const Filter& filter, int64_t offset, int64_t most) const {
  std::vector<const Row*> matches = Matches(filter);
  const auto first = matches.begin() + std::min(offset, std::ssize(matches));
  const auto last = first + std::min(most, matches.end() - first);
  const auto earlier = [](const Row* one, const Row* other) {
    return one->position < other->position;
  };
  std::nth_element(matches.begin(), first, matches.end(), earlier);
  std::partial_sort(first, last, matches.end(), earlier);

  Json json{{"devices", devices_},
            {"policies", policies_},
            {"columns", Json::array()},
            {"matches", matches.size()},
            {"rows", Json::array()}};
  for (const std::string& id : columns_)
    json["columns"].push_back({{"id", id}, {"title", TitleOf(id)}});
  std::for_each(first, last, [&](const Row* row) {
    // A digit a column.
    std::string statuses;
    for (size_t column = 0; column < columns_.size(); ++column)
      statuses += static_cast<char>('0' + std::min<int>(row->statuses.at(column), 9));
    json["rows"].push_back({{"id", row->id},
                            {"outcome", ShortName(row->outcome)},
                            {"loose_test", row->loose_test ? Json(*row->loose_test) : Json()},
                            {"reason", row->reason},
                            {"searchable", row->searchable},
                            {"statuses", statuses}});
  });
  return json;
}

}  // namespace assay::dashboard
