// A batch's results at a glance.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "cli/terminal/terminal.h"
#include "verdict/views/location.h"
#include "verdict/views/results.h"

namespace assay::cli {

// It keeps counts, and only the few verdicts that are shown.
struct Summary {
  using Few = std::map<int64_t, v1::Verdict>;

  void Add(int64_t position, const v1::Verdict& verdict);

  std::map<v1::Outcome, int64_t> outcomes;
  std::map<std::string, int64_t> failures_by_check;
  int64_t loose_accepted = 0;
  int64_t tolerance_free = 0;
  int64_t reused = 0;
  std::set<std::string> devices;
  // Up to two, of the verdicts that were not reused.
  std::set<uint64_t> seeds;
  // Of those that pass.
  std::vector<double> speedups;
  bool timing_was_asked = false;
  // By position.
  Few first;
  Few first_not_passed;
  // The most telling failure, and its rank.
  std::optional<v1::Verdict> counterexample;
  std::tuple<bool, bool, bool, int64_t> interest;
};

// `kept` is where `assay show` can read it, if anywhere.
std::string Summarize(const Results& results, const Summary& summary,
                      const std::optional<Location>& kept, Style style);

}  // namespace assay::cli
