// Compares rates of failure, for two nights whose kernels were sampled anew.
#pragma once

#include "verdict/rates/side.h"
#include "verdict/rates/statistics.h"

namespace assay {

// Failures among judged kernels.
struct Rate {
  // A check's id, or a task's name or digest.
  std::string name;
  Share before;
  Share after;
  // Corrected for all of the tests.
  double p = 1;
  bool regressed = false;
};

// Each task is compared with itself, so neither hard tasks nor a change in their mix raise an
// alarm.
struct Rates {
  double alpha = 0;
  Rate overall;
  // Not of failures, but of kernels that neither pass nor fail, among all.
  Rate undecided;
  // Both have the lowest p first.
  std::vector<Rate> checks;
  std::vector<Rate> tasks;

  [[nodiscard]] int64_t CountRegressions() const;
};

// If the nights are alike, the chance that any rate has `regressed` is at most `alpha`. Adds to
// `warnings` what it had to leave out or assume.
Rates CompareRates(const Side& before, const Side& after, double alpha,
                   std::vector<std::string>& warnings);

}  // namespace assay
