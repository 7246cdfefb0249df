// Finds a batch's verdicts by their outlines, and unpacks only those that are shown.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "assay/v1/verdict.pb.h"
#include "store/database.h"

namespace assay::store {

// Fields that are empty or false ask nothing.
struct Filter {
  // Part of the id, task or listed reason, in any case of ASCII letters.
  std::string text;
  std::optional<v1::Outcome> outcome;
  bool loose_accepted = false;
  // A check that failed.
  std::string check;

  bool operator==(const Filter&) const = default;
};

// It goes through the verdicts in short reads, and can go on when more have come.
class Search {
 public:
  Search(int64_t batch, Filter filter) : batch_(batch), filter_(std::move(filter)) {}

  // Looks at the next few verdicts. False if there are none so far.
  bool GoOn(Database& database);

  // Up to `most` of the matches so far, by their place in the batch.
  std::map<int64_t, v1::Verdict> Page(Database& database, int64_t offset, int64_t most);
  // The first that a worker gave, whether or not it matches.
  [[nodiscard]] std::optional<v1::Verdict> Sample(Database& database) const;

  [[nodiscard]] const Filter& filter() const { return filter_; }
  [[nodiscard]] int64_t seen() const { return seen_; }
  [[nodiscard]] int64_t matches() const { return std::ssize(matches_); }

 private:
  const int64_t batch_;
  const Filter filter_;
  int64_t cursor_ = 0;
  int64_t seen_ = 0;
  int64_t sample_row_ = 0;
  // Each with its position and its row.
  std::vector<std::pair<int64_t, int64_t>> matches_;
};

std::set<std::string> DevicesOf(Database& database, int64_t batch);

}  // namespace assay::store
