// Exact tests of whether a share has risen.
#pragma once

#include <vector>

#include "verdict/rates/statistics.h"

namespace assay {

// One group of like kernels, on both nights.
struct Stratum {
  Share before;
  Share after;

  auto operator<=>(const Stratum&) const = default;
};

// One-sided, and conditional on each stratum's totals: Fisher's test for one stratum, and the exact
// form of Cochran, Mantel and Haenszel's for several.
struct ExactTest {
  double p = 1;
  // The chance of each count that the later night could have had, from the highest down.
  std::vector<double> chances;
  // How many tests it stands for.
  int64_t times = 1;
};

ExactTest TestForRise(const std::vector<Stratum>& strata);

// For each test, a bound on the chance that any of them gives so low a p by luck. This is
// Bonferroni's sum, with each test adding only what its few possible counts can reach.
std::vector<double> CorrectedForMany(const std::vector<ExactTest>& tests);

}  // namespace assay
