// What lists and rates need of a verdict, beyond its own fields, so that they need not unpack it.
#pragma once

#include <absl/strings/str_join.h>

#include <optional>
#include <string>

#include "base/text.h"
#include "verdict/policy.h"

namespace assay::store {

inline constexpr size_t kListedReasonWidth = 160;

// schema.cc describes them.
struct VerdictColumns {
  explicit VerdictColumns(const v1::Verdict& verdict)
      : failed_checks(absl::StrJoin(ChecksThatFoundFault(verdict), " ")),
        reason(Clipped(verdict.reason(), kListedReasonWidth)) {
    if (verdict.has_reward()) reward = verdict.reward();
    for (const v1::Check& check : verdict.checks()) {
      for (const v1::Finding& finding : check.findings()) {
        if ((finding.kind() == v1::Finding::KIND_NO_KERNEL ||
             finding.kind() == v1::Finding::KIND_DECOY) &&
            Weigh(verdict.policy(), check, finding) == v1::OUTCOME_FAIL)
          decoy = 1;
      }
    }
  }

  std::optional<double> reward;
  int decoy = 0;
  std::string failed_checks;
  std::string reason;
};

}  // namespace assay::store
