// assay diff and assay batches.
#pragma once

#include "cli/flags/commands.h"

namespace assay::cli::diff {

int Diff(const Flags& flags, const Signals& signals);
int ShowBatches(const Flags& flags, const Signals& signals);

}  // namespace assay::cli::diff
