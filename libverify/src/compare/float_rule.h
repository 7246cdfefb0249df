// The error rule for one floating output.
#pragma once

#include "compare/error_rule.h"

namespace assay::verify {

// One output, and all that it is held against.
struct Subject {
  int index;
  std::string label;
  at::Tensor got;
  at::Tensor reference;
  at::Tensor truth;
  at::Tensor movement;  // Undefined until measured.
  std::optional<Extent> extent;
  double fallback_scale;
  bool asked_for_tf32;
};

Finding FindingAt(const Subject& subject, Finding::Kind kind, Mismatch mismatch);

// The output has the reference's shape and dtype, and at least one element.
Comparison CompareFloats(const Probe& probe, const Subject& subject, Aspect aspect, Detail detail);

}  // namespace assay::verify
