// What comes before any check: the candidate is built, and takes the loose test.
#pragma once

#include "trial/examiner.h"

namespace assay::verify {

// A failure on the task's own inputs.
struct Stumble {
  Probe probe;
  Reply reply;
};

// Throws Halt if the two sides' values cannot be compared.
std::optional<Stumble> Open(Examiner& examiner, Observer& observer);

}  // namespace assay::verify
