// Families of probes that vary one thing about a task's own draw.
#pragma once

#include "trial/trial.h"

namespace assay::verify {

// Values up to the dtype's range, and faint rows beside strong ones.
void SweepMagnitudes(Trial& trial);

// Makes a rule into another, such as one on gradients.
using Lens = std::function<Rule(Rule)>;

// Values beyond any finite padding, at odd sizes, where a tile has some.
void SweepPadding(Trial& trial, const Lens& lens = std::identity());

// Each input in the millions.
void SweepMillions(Trial& trial, const Lens& lens = std::identity());

// The ends of ranges, repeats, ignored values, and idle and overloaded groups.
void SweepIntegers(Trial& trial);

// The few of those, and of the masks below, that take the most unusual paths. At odd sizes, if the
// contract allows any.
void SweepCorners(Trial& trial, const Rule& rule, const std::string& prefix = "");

// Booleans mostly or wholly true or false.
void SweepMasks(Trial& trial);

// Equal elements, for outputs that are indices.
void SweepTies(Trial& trial);

// Other weights, written into the live module.
void SweepWeights(Trial& trial);

// Other plain values for the call and the constructor, and other modes.
void SweepSettings(Trial& trial, const Rule& rule);

}  // namespace assay::verify
