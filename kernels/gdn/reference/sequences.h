// Reduces every member and every kind of batch to one case.
#pragma once

#include <functional>

#include "assay/gdn/reference.h"

namespace assay::gdn {

// All [B, HV, T, channels], with T > 0. `q` is scaled. `b` is undefined without the delta rule,
// since zeros would spread a NaN.
struct Sequences {
  at::Tensor q;
  at::Tensor k;
  at::Tensor v;
  at::Tensor g;
  at::Tensor b;
  at::Tensor w;
};

// `run` gives `o` in the same form, from the sequences and their first states.
Outputs OverSequences(const Recurrence& recurrence, at::ScalarType dtype,
                      const std::function<Outputs(const Sequences&, at::Tensor state)>& run);

}  // namespace assay::gdn
