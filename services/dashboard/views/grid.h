// Some of a batch's kernels, by checks.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>

#include "assay/v1/verdict.pb.h"
#include "dashboard/views/json.h"

namespace assay::dashboard {

class Grid {
 public:
  void Add(int64_t position, const v1::Verdict& verdict);
  // Gives the check a column, if it has none and there is room. Returns its number.
  size_t AddColumn(const std::string& check);
  [[nodiscard]] int64_t size() const { return std::ssize(rows_); }

  // The devices, policies and columns, and the rows in the batch's order.
  [[nodiscard]] Json AsJson() const;

 private:
  static constexpr size_t kMostColumns = 32;

  struct Row {
    std::string id;
    std::string task;
    std::string reason;
    v1::Outcome outcome = v1::OUTCOME_UNSPECIFIED;
    std::optional<bool> loose_test;
    // Each column's Check::Status.
    std::array<uint8_t, kMostColumns> statuses{};
  };

  std::vector<std::string> columns_;
  std::map<int64_t, Row> rows_;
  std::set<std::string> devices_;
  std::set<std::string> policies_;
};

}  // namespace assay::dashboard
