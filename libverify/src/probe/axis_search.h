// Finds by running the reference which sizes must change together, and which cannot change at all.
#pragma once

#include "probe/oracle.h"

namespace assay::verify {

// The probe's terms, with a shape for every input and an axis for each number that follows one.
// `own` is one of the task's own draws, with so many `elements` in all.
Terms WithAxesFound(Oracle& oracle, const Probe& own, int64_t elements);

}  // namespace assay::verify
