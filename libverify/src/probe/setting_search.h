// Finds what else the task's module can be built with: other numbers, and another mode.
#pragma once

#include "probe/oracle.h"

namespace assay::verify {

// The probe's terms with what the reference takes and answers otherwise than with `first`.
Terms WithSettingsFound(Oracle& oracle, const Probe& own, const Reply& first);

}  // namespace assay::verify
