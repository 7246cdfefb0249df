// Whether a candidate's answer depends on memory that it has no business reading.
#pragma once

#include "trial/trial.h"

namespace assay::verify {

enum class Poisoned { kGuardZones, kFreshMemory };

// The rule that compares answers with different values in that place.
Rule RuleOnPoison(Poisoned place);

// Applies a rule about memory at the shapes where such faults show, to the backward too.
void SweepMemory(Trial& trial, const Rule& rule);

}  // namespace assay::verify
