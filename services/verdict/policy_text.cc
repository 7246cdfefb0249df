#include "verdict/policy_text.h"

#include <spdlog/fmt/fmt.h>

#include "base/text.h"

namespace assay {

std::string DescribePolicy(const v1::Policy& policy) {
  std::string text = policy.refusals_bind() ? "strict" : "contract";
  if (policy.own_inputs_only())
    text = policy.refusals_bind() ? "task, with refusals binding" : "task";
  if (policy.allow_tf32()) text += ", allowing TF32";
  if (!policy.waive().empty()) text += fmt::format(", waiving {}", fmt::join(policy.waive(), " "));
  if (policy.reward().ByteSizeLong() > 0) text += ", reward " + policy.reward().ShortDebugString();
  return Printable(text);
}

}  // namespace assay
