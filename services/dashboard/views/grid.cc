#include "dashboard/views/grid.h"

#include <algorithm>

#include "base/text.h"
#include "store/packing/columns.h"
#include "verdict/check_titles.h"
#include "verdict/policy.h"
#include "verdict/policy_text.h"

namespace assay::dashboard {

size_t Grid::AddColumn(const std::string& check) {
  const size_t column = std::ranges::find(columns_, check) - columns_.begin();
  if (column == columns_.size() && column < kMostColumns) columns_.push_back(check);
  return column;
}

void Grid::Add(int64_t position, const v1::Verdict& verdict) {
  if (!verdict.device().empty()) devices_.insert(verdict.device());
  if (verdict.has_policy()) policies_.insert(DescribePolicy(verdict.policy()));
  Row& row = rows_[position] = {.id = verdict.id(),
                                .task = verdict.task(),
                                .reason = Clipped(verdict.reason(), store::kListedReasonWidth),
                                .outcome = verdict.outcome()};
  if (verdict.has_loose_test()) row.loose_test = verdict.loose_test();
  for (const v1::Check& check : verdict.checks()) {
    if (const size_t column = AddColumn(check.id()); column < kMostColumns)
      row.statuses.at(column) = check.status();
  }
}

Json Grid::AsJson() const {
  Json json{{"devices", devices_},
            {"policies", policies_},
            {"columns", Json::array()},
            {"rows", Json::array()}};
  for (const std::string& id : columns_)
    json["columns"].push_back({{"id", id}, {"title", TitleOf(id)}});
  for (const auto& [position, row] : rows_) {
    // A digit a column.
    std::string statuses;
    for (size_t column = 0; column < columns_.size(); ++column)
      statuses += static_cast<char>('0' + std::min<int>(row.statuses.at(column), 9));
    json["rows"].push_back({{"id", row.id},
                            {"outcome", ShortName(row.outcome)},
                            {"loose_test", row.loose_test ? Json(*row.loose_test) : Json()},
                            {"reason", row.reason},
                            {"searchable", LowerCase(row.id + '\n' + row.task + '\n' + row.reason)},
                            {"statuses", statuses}});
  }
  return json;
}

}  // namespace assay::dashboard
