// What KernelBench and KernelGYM call "compiled".
#pragma once

#include <algorithm>

#include "assay/v1/verdict.pb.h"

namespace assay {

// Whether the candidate's source could be loaded.
inline bool WasLoaded(const v1::Verdict& verdict) {
  if (verdict.outcome() == v1::OUTCOME_ERROR) return false;
  return !verdict.has_halt() || verdict.halt().stage() == v1::Halt::STAGE_BUILD ||
         verdict.halt().stage() == v1::Halt::STAGE_CALL ||
         std::ranges::any_of(verdict.checks(), &v1::Check::probes_counted);
}

}  // namespace assay
