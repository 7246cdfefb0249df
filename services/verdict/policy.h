// Turns evidence into an outcome.
#pragma once

#include "assay/v1/verdict.pb.h"

namespace assay {

// A finding with the check that it belongs to. Both point into a verdict.
struct CheckFinding {
  const v1::Check* check = nullptr;
  const v1::Finding* finding = nullptr;
};

struct Decision {
  v1::Outcome outcome = v1::OUTCOME_PASS;
  bool tolerance_free = false;
  std::string reason;
};

// Whether the inputs were finite, and of the task's own shape, dtype and layout.
bool IsTasksOwnKind(const v1::Probe& probe);

// Whether it is a fault of memory, which makes other checks fail by chance.
bool CausesChanceFindings(const v1::Finding& finding);

// Whether the policy sets the finding aside, whatever its severity.
bool IsExcused(const v1::Policy& policy, const v1::Check& check, const v1::Finding& finding);

// FAIL or INCONCLUSIVE if the finding binds under the policy, and otherwise PASS.
v1::Outcome Weigh(const v1::Policy& policy, const v1::Check& check, const v1::Finding& finding);

// Reads only the evidence: the checks and the halt.
Decision DecideUnder(const v1::Policy& policy, const v1::Verdict& verdict);

// Sets `outcome`, `tolerance_free`, `reason`, `feedback`, `reward` and `policy` from the rest.
void ApplyPolicy(const v1::Policy& policy, v1::Verdict& verdict);

// The ids of those whose status is fail, whatever the policy.
std::vector<std::string> ChecksThatFoundFault(const v1::Verdict& verdict);

// The finding that the verdict's reason quotes, or nulls if it quotes none.
CheckFinding DecidingFinding(const v1::Verdict& verdict);

// An enum value's name as users see it: OUTCOME_TASK_DEFECT is "task_defect".
std::string ShortName(const google::protobuf::EnumValueDescriptor& value);

template <typename Enum>
std::string ShortName(Enum value) requires std::is_enum_v<Enum> {
  const auto* known = google::protobuf::GetEnumDescriptor<Enum>()->FindValueByNumber(value);
  return known != nullptr ? ShortName(*known) : "unknown";
}

}  // namespace assay
