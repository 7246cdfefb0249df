// What an audit finds: the messages of proto/assay/v1/verdict.proto, as plain structs.
#pragma once

#include <algorithm>
#include <array>

#include "assay/verify/messages.h"

namespace assay::verify {

using plain::Check;
using plain::Contract;
using plain::Finding;
using plain::Halt;
using plain::Launch;
using plain::Mismatch;
using plain::Outcome;
using plain::Profile;
using plain::TensorType;
using plain::Workload;
using ProbeRecord = plain::Probe;
using Stage = Halt::Stage;
// An audit fills in `loose_test`, `workloads`, `contract`, `inferred`, `halt`, `notes` and the
// `checks` that ran, in order.
using Report = plain::Verdict;

// From 0 for a warning to 3 for a failure.
inline size_t Gravity(Finding::Severity severity) {
  using enum Finding::Severity;
  constexpr std::array kRising{kWarning, kRefused, kInconclusive, kFail};
  return std::ranges::find(kRising, severity) - kRising.begin();
}

// Whether no choice of tolerance could excuse it.
inline bool IsToleranceFree(const Finding& finding) {
  return finding.kind != Finding::Kind::kValue && finding.kind != Finding::Kind::kSpill &&
         finding.kind != Finding::Kind::kUndecided;
}

}  // namespace assay::verify
