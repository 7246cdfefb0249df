// Finds out whether a candidate's answer depends on memory that is not its to read.
#pragma once

#include "trial/trial.h"

namespace assay::verify {

enum class Poisoned { kGuardZones, kFreshMemory };

// Calls the candidate with zeros there and then with each poison, at the task's own shape and at
// ragged ones. With kGuardZones, a store into one is a finding too.
void TryPoisons(Trial& trial, Poisoned place);

}  // namespace assay::verify
