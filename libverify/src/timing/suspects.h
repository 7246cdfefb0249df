// Picks the timed calls that are worth the full error rule. That waits for the device
// several times a call, which on a shared card would take far longer than the round.
#pragma once

#include "probe/oracle.h"

namespace assay::verify {

struct TimedCall {
  Probe probe;
  Reply reply;
};

// Returns, in order, each call whose answer is far from the reference's, the furthest of the
// others, and a few more that the candidate cannot foresee.
std::set<int> Suspects(Oracle& oracle, const std::vector<TimedCall>& made);

}  // namespace assay::verify
