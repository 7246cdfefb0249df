// Families of probes, each in the file of its name, that are judged by their values.
#pragma once

#include "trial/trial.h"

namespace assay::verify {

// Values up to the dtype's range, and faint rows beside strong ones.
void SweepMagnitudes(Trial& trial);

// The ends of ranges, repeats, ignored values, and idle and overloaded groups.
void SweepIntegers(Trial& trial);

// The probe with its integers as alike as the contract allows, which leaves most groups idle.
std::optional<Probe> WithIntegersAlike(const Probe& probe);

// Booleans mostly or wholly true or false.
void SweepMasks(Trial& trial);

// Equal elements, for outputs that are indices.
void SweepTies(Trial& trial);

// Other numbers for the call and the constructor, other weights, and other modes.
void SweepSettings(Trial& trial);

}  // namespace assay::verify
