// Turns evidence into an outcome.
#pragma once

#include "assay/v1/verdict.pb.h"

namespace assay {

// FAIL or INCONCLUSIVE if the finding binds under the policy, and otherwise PASS.
v1::Outcome Weigh(const v1::Policy& policy, const v1::Check& check, const v1::Finding& finding);

// Sets `outcome`, `tolerance_free` and `reason` from the rest.
void ApplyPolicy(const v1::Policy& policy, v1::Verdict& verdict);

// An enum value's name as users see it: OUTCOME_TASK_DEFECT is "task_defect".
std::string ShortName(const google::protobuf::EnumValueDescriptor& value);

template <typename Enum>
std::string ShortName(Enum value) requires std::is_enum_v<Enum> {
  const auto* known = google::protobuf::GetEnumDescriptor<Enum>()->FindValueByNumber(value);
  return known != nullptr ? ShortName(*known) : "unknown";
}

}  // namespace assay
