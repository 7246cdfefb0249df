// The first half of a check of the GDN kernels: their distance from the fp64 oracle.
#pragma once

#include "assay/verify/audit.h"

namespace assay::runner {

struct GdnError {
  // The largest relative RMS error of any output or gradient. NaN counts as infinite.
  double largest = 0;
  // Why that is too much, or empty.
  std::string complaint;
};

// The task's reference in fp64 is the oracle. Throws verify::Halt if either side does not answer.
GdnError MeasureGdnError(verify::Task& task, verify::Kernel& candidate, at::ScalarType dtype,
                         verify::Observer& observer);

}  // namespace assay::runner
