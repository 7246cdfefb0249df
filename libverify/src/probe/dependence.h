// What a task's answer depends on, which must be its input and not stale memory.
#pragma once

#include "probe/oracle.h"

namespace assay::verify {

// Also true if the task's inputs never change, so that nothing else could be tried.
bool DependsOnInput(Oracle& oracle, const Probe& own_probe, const Expectation& own);

// Whether each element of every output depends on no other place in the inputs than its own.
bool IsElementwise(Oracle& oracle, const Probe& own_probe, const Reply& own);

// Whether results that are finite in `plain` become NaN if fresh memory holds NaN.
bool DependsOnFreshMemory(Oracle& oracle, Probe own_probe, const Reply& plain);

}  // namespace assay::verify
