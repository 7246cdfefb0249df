// Which devices can run which jobs.
#pragma once

#include <optional>
#include <string_view>

#include "store/jobs.h"

namespace assay::coordinator {

using store::Needs;

Needs NeedsOf(std::string_view candidate, bool timed);

// A guess at how long the audit takes, higher for longer. A batch's long jobs go first, so that it
// does not end with a few of them on an idle worker.
int EffortOf(const v1::Pair& pair);

bool Meets(const v1::Device& device, const v1::Requirements& requirements);
bool Meets(const v1::Device& device, const Needs& needs);

// Greater needs, which this device does not meet, if its limits may have left the verdict
// undecided.
std::optional<Needs> Outgrown(const v1::Device& device, const v1::Verdict& verdict, Needs needs);

}  // namespace assay::coordinator
