// What changed between two sets of verdicts.
#pragma once

#include "verdict/rates/rates.h"
#include "verdict/rates/side.h"

namespace assay {

struct DiffOptions {
  // OLD and NEW, NEW alone, or neither. Labels then find the rest.
  std::vector<std::string> sources;
  bool rates = false;
  // The most often that `rates` may find a regression where there is none.
  double alpha = 0.01;
  double slower_percent = 10;
};

// One id's verdicts. Either is null if that side lacks the id.
struct Change {
  const v1::Verdict* before = nullptr;
  const v1::Verdict* after = nullptr;

  [[nodiscard]] const v1::Verdict& latest() const { return after != nullptr ? *after : *before; }
  [[nodiscard]] bool HadPassed() const {
    return before != nullptr && before->outcome() == v1::OUTCOME_PASS;
  }
  // Which texts changed: "candidate", "task", "both" or "neither". Empty if that is unknown.
  [[nodiscard]] std::string Edited() const;
};

struct Changes {
  // From pass to fail.
  std::vector<Change> newly_failing;
  std::vector<Change> fixed;
  // Now neither pass nor fail, whatever they were.
  std::vector<Change> undecided;
  std::vector<Change> newly_decided;
  std::vector<Change> slower;
  std::vector<Change> added;
  std::vector<Change> removed;
  // How many of `undecided` and `removed` had passed. They come first in those lists.
  int64_t lost_passes = 0;
};

// It points into its sides.
struct Comparison {
  // Null on the first night.
  const Side* before = nullptr;
  const Side* after = nullptr;
  std::vector<Difference> differences;
  // They hold none of the user's text.
  std::vector<std::string> warnings;
  // Empty if there are rates.
  Changes changes;
  std::optional<Rates> rates;
  // A side lacks verdicts or was cancelled, or the new one has nothing to go by.
  bool incomplete = false;

  [[nodiscard]] int64_t CountRegressions() const {
    return rates ? rates->CountRegressions()
                 : std::ssize(changes.newly_failing) + changes.lost_passes;
  }
  [[nodiscard]] bool IsClean() const { return !incomplete && CountRegressions() == 0; }
};

Comparison Compare(const Side* before, const Side& after, const DiffOptions& options);

std::string ComparisonAsJson(const Comparison& comparison);

}  // namespace assay
