// Tells an error that a probe's circumstances cause from one that the candidate makes anyway.
#pragma once

#include "trial/rule.h"

namespace assay::verify {

// Whether the first fails, and by far more than the second does, if that fails at all.
bool IsFarWorse(const Comparison& tried, const Comparison& control);

// Asked when the same data fails alike in plain circumstances: is the answer wrong because of
// these all the same?
using Corroboration = std::function<bool(const Examination&)>;

// The error rule, where a failure is a finding only if the probe's circumstances bring it about.
// The finding has this kind, and its message starts with `lead`.
Ruling RuleOnCircumstances(Examiner& examiner, const Probe& probe, Finding::Kind kind,
                           const std::string& lead, const Corroboration& corroborate = {});

// The rule, for data on which the task may mean nothing. It is applied only if the reference's
// outputs have no NaN and, where the inputs are finite, no infinity.
Rule WhereDefined(Rule rule = ErrorRule(Aspect::kEverything));

}  // namespace assay::verify
