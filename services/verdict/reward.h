// Turns evidence into a number to train on. docs/training.md gives the rule.
#pragma once

#include <optional>

#include "assay/v1/verdict.pb.h"

namespace assay {

// The message of a check that an audit ended before.
inline constexpr const char* kNotRun = "not run: the audit ended early";

// Reads only the evidence. Absent if something outside the candidate's control kept it from being
// judged.
std::optional<double> RewardUnder(const v1::Policy& policy, const v1::Verdict& verdict);

// For a verdict that may have been stored without one. `policy` is the one that decided it.
void AddMissingReward(const v1::Policy& policy, v1::Verdict& verdict);

// For an audit in progress that has failed: whether the checks so far tell how to grade that.
bool IsFailureGraded(const v1::Policy& policy, const v1::Verdict& so_far);

// For a check in progress: whether it has a binding failure, and can find none of a lower grade.
bool HasFoundEnough(const v1::Policy& policy, const v1::Check& so_far);

// Throws InputError, naming the weight.
void RequireSoundWeights(const v1::RewardWeights& weights);

}  // namespace assay
