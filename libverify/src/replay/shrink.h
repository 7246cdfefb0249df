// Makes a failing probe small.
#pragma once

#include "trial/trial.h"

namespace assay::verify {

// Halves one size after another for as long as the same fault shows.
Suspect Shrink(Examiner& examiner, Suspect suspect);

}  // namespace assay::verify
