// The figures of arXiv 2608.12700 for a batch.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "verdict/views/results.h"

namespace assay {

struct Interval {
  double low = 0;
  double high = 0;
};

struct Share {
  int64_t count = 0;
  int64_t of = 0;

  void Add(bool counts) {
    count += counts ? 1 : 0;
    ++of;
  }
  // Both are absent if `of` is 0. The interval is Wilson's, at 95%.
  [[nodiscard]] std::optional<double> Value() const;
  [[nodiscard]] std::optional<Interval> Wilson() const;
  auto operator<=>(const Share&) const = default;
};

// Kernels by outcome. Those that are neither failed nor inconclusive passed.
struct Split {
  Share failed;
  int64_t inconclusive = 0;

  void Add(v1::Outcome outcome) {
    failed.Add(outcome == v1::OUTCOME_FAIL);
    inconclusive += outcome == v1::OUTCOME_INCONCLUSIVE ? 1 : 0;
  }
  [[nodiscard]] int64_t Passed() const { return failed.of - failed.count - inconclusive; }
};

// The same measure over two groups of kernels.
template <typename Measure>
struct ByGroup {
  Measure judged;
  Measure loose_accepted;
};

struct Violations {
  Split contract;
  Split strict;
  // Under `contract`.
  Share tolerance_free;
};

struct CheckCounts {
  std::string id;
  std::map<v1::Check::Status, int64_t> statuses;
  // Among the kernels where the check applied.
  ByGroup<Share> failures;
};

// Every outcome, with a count of 0.
std::map<v1::Outcome, int64_t> NoOutcomes();

// A kernel is judged if its outcome is pass, fail or inconclusive. Only those are in any share.
struct Statistics {
  void Add(const v1::Verdict& verdict);
  // Once they have all been added.
  void Close(const Results& results);

  std::string origin;
  std::set<std::string> devices;
  // Those that `outcomes` and the split by the loose test follow.
  std::set<std::string> policies;
  int64_t kernels = 0;
  int64_t without_verdict = 0;
  // See Results::Shortfall.
  std::string shortfall;
  int64_t judged = 0;
  std::map<v1::Outcome, int64_t> outcomes = NoOutcomes();

  ByGroup<Violations> all_checks;
  ByGroup<Violations> twelve_gates;
  // In the verifier's order.
  std::vector<CheckCounts> checks;
  Split loose_accepted;
  Split loose_rejected;
  Split loose_not_tried;
};

bool IsJudged(v1::Outcome outcome);

std::string ReportAsJson(const Statistics& statistics);

}  // namespace assay
