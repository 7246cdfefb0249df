// A row's id, task and entry points.
#pragma once

#include "cli/input/batch_builder.h"
#include "cli/input/layout.h"

namespace assay::cli {

// `pair` has its code already. Throws InputError with the cause.
void NamePair(const InputRow& row, const Layout& layout, BatchBuilder& batch, v1::Pair& pair);

}  // namespace assay::cli
