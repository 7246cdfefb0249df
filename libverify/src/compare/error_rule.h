// Decides whether a candidate's outputs are close enough to the truth. See docs/gates.md.
#pragma once

#include "probe/oracle.h"

namespace assay::verify {

// In yardsticks. An error between the two is inconclusive.
struct Limits {
  double pass;
  double fail;
};

// The limits for results in `dtype` that may each sum `reduction_length` terms.
Limits LimitsFor(at::ScalarType dtype, double reduction_length);

// The longest sum that the probe's shapes suggest.
double EstimateReductionLength(const Probe& probe, const at::Tensor& output);

enum class Aspect {
  kEverything,
  // Shapes, dtypes, and where NaN and the infinities are.
  kFiniteness,
  // All but the dtype: the result is first rounded to the expected one.
  kValues,
};

enum class Detail {
  kFull,
  // A finding with a mismatch says only that there is one.
  kNone,
};

struct Comparison {
  // False if the allowance is so wide that agreement proves nothing.
  bool counts = false;
  // The gravest of any output's. Its probe is not filled in.
  std::optional<Finding> finding;
};

// An output whose truth is all zeros is measured against `own_scales`.
Comparison Compare(const Probe& probe, const Expectation& expectation, const Reply& got,
                   const std::vector<double>& own_scales, Aspect aspect,
                   Detail detail = Detail::kFull);

}  // namespace assay::verify
