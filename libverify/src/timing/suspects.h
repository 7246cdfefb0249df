// Picks the calls of a timed round that are worth the full error rule. That waits for the device
// several times a call, which on a shared card would take far longer than the round.
#pragma once

#include "probe/oracle.h"

namespace assay::verify {

// `exchange` gives a call's probe, and what the candidate answered. Returns, in order, each call
// whose answer is far from the reference's, the furthest of the others, and a few more that the
// candidate cannot foresee.
std::set<int> Suspects(Oracle& oracle, int calls,
                       const std::function<std::pair<Probe, Reply>(int call)>& exchange);

}  // namespace assay::verify
