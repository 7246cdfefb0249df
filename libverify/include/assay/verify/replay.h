// Finds one finding of an audit again, and makes its probe small.
#pragma once

#include "assay/verify/audit.h"

namespace assay::verify {

// A weight of the reference, and the candidate's that stands for it.
struct Twin {
  std::string reference;
  std::string candidate;
  bool transposed = false;
};

struct Counterexample {
  Finding finding;
  // Its weights go by the reference's names.
  Call call;
  std::vector<Twin> twins;
};

// Runs the check with the audit's options, up to the probe of that name. A candidate that fails on
// the task's own inputs gives that failure instead. Absent if no fault shows. Throws as Audit does,
// and throws Halt if the task or the pair cannot be judged.
std::optional<Counterexample> Replay(Task& task, Kernel& candidate, const AuditOptions& options,
                                     Observer& observer, const std::string& check,
                                     const std::string& probe);

}  // namespace assay::verify
