// Works out, from what a call's tensors held, which of them its own kernels computed.
#pragma once

#include "assay/verify/kernel.h"
#include "tensors/tensors.h"

namespace assay::verify {

// What one storage held for part of a call.
struct Version {
  enum class Maker {
    kCaller,
    kOperator,
    kOwnKernel,
    // A kernel of a library or a compiler's, launched outside any operator.
    kOtherKernel,
  };

  Maker maker = Maker::kCaller;
  // What the storage held before a kernel may have written to it, if that is known.
  std::optional<size_t> previous;
  // What the operator read.
  std::vector<size_t> sources;
  // An operator passed something of it to the host.
  bool escaped = false;
  // It is known to be the same whatever the inputs are.
  bool constant = false;

  at::ScalarType dtype = at::kByte;
  int64_t elements = 0;
  // Of all its bits.
  double checksum = 0;
  // The sum of its magnitudes, if it is floating.
  double mass = 0;
  // Elements at places that only their number decides.
  std::vector<double> sample;
};

struct Lineage {
  Flow flow = Flow::kNowhere;
  // The versions that own kernels computed, less those that were undone to no purpose.
  std::set<size_t> computed;
};

// The versions are in the order in which they were seen.
Lineage LineageOf(const std::vector<Version>& versions, const std::set<size_t>& outputs);

}  // namespace assay::verify
