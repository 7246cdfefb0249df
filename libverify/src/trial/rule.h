// How a gate judges one probe. A replay applies the same rule to smaller forms of it.
#pragma once

#include "trial/examiner.h"

namespace assay::verify {

struct Ruling {
  // The candidate's. If the call failed, that is the one finding.
  Reply reply;
  bool counts = false;
  // Their probes are not filled in.
  std::vector<Finding> findings;
  // The probe with whatever the rule added to it.
  std::optional<Probe> as_run;
};

using Rule = std::function<Ruling(Examiner&, const Probe&)>;

Ruling AsRuling(Examination examination);

Rule ErrorRule(Aspect aspect);

// The error rule on values, but an error under a sixteenth of the output's scale passes.
Ruling RuleOnGrossErrors(Examiner& examiner, const Probe& probe);

// What a failed call says about the candidate.
Finding FindingForFault(const Probe& probe, const Reply& reply);

// The ruling's findings, complete.
std::vector<Finding> FindingsOf(const Ruling& ruling, const Probe& probe);

}  // namespace assay::verify
