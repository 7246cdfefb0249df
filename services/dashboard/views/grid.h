// A batch's kernels by checks, small enough to keep in memory and to search.
#pragma once

#include <array>
#include <optional>
#include <set>

#include "assay/v1/verdict.pb.h"
#include "dashboard/views/json.h"

namespace assay::dashboard {

// Fields that are empty ask nothing. web/data.js does the same for a saved report.
struct Filter {
  // Part of the id, task or reason, in any case of ASCII letters.
  std::string text;
  // An outcome's name, or "missed" for failures that the loose test accepts.
  std::string show;
  // A check that failed.
  std::string check;
};

class Grid {
 public:
  void Add(int64_t position, const v1::Verdict& verdict);
  [[nodiscard]] int64_t size() const { return std::ssize(rows_); }

  // The devices, policies and columns, the number of matches, and up to `most` of them in the
  // batch's order.
  [[nodiscard]] Json Select(const Filter& filter, int64_t offset, int64_t most) const;

 private:
  static constexpr size_t kMostColumns = 32;

  struct Row {
    int64_t position = 0;
    std::string id;
    std::string reason;
    std::string searchable;
    v1::Outcome outcome = v1::OUTCOME_UNSPECIFIED;
    std::optional<bool> loose_test;
    // Each column's Check::Status.
    std::array<uint8_t, kMostColumns> statuses{};
  };

  [[nodiscard]] size_t ColumnOf(const std::string& check) const;
  [[nodiscard]] std::vector<const Row*> Matches(const Filter& filter) const;

  std::vector<std::string> columns_;
  std::vector<Row> rows_;
  std::set<std::string> devices_;
  std::set<std::string> policies_;
};

}  // namespace assay::dashboard
