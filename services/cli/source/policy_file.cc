// Reads what --policy names.
#include "cli/source/source.h"

#include <google/protobuf/util/json_util.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/errors.h"
#include "base/files/small_files.h"
#include "cli/files/json_lines.h"
#include "verdict/check_titles.h"
#include "verdict/reward.h"

namespace assay::cli {

v1::Policy ReadPolicy(const std::string& name) {
  v1::Policy policy;
  policy.set_refusals_bind(name == "strict");
  policy.set_own_inputs_only(name == "task");
  if (name == "contract" || name == "strict" || name == "task") return policy;

  if (std::error_code ignored; !std::filesystem::exists(name, ignored))
    throw InputError("the policy " + name + " is not contract, strict, task or a readable file");
  std::string json = ReadSmallFile(name);
  Within(name, [&] {
    json = ParseObject(json, {.hint = "a policy is one JSON object", .spell_nan = true}).dump();
  });
  if (const auto status = google::protobuf::util::JsonStringToMessage(json, &policy);
      !status.ok()) {
    throw InputError(name + ": " + std::string(status.message()) +
                     " (a policy may have waive, allow_tf32, refusals_bind, own_inputs_only and "
                     "reward, an object of cheat, no_load, no_answer, wrong, wrong_elsewhere, "
                     "right, speed, library and refusal)");
  }
  Within(name, [&] { RequireSoundWeights(policy.reward()); });
  for (const std::string& id : policy.waive()) {
    if (TitleOf(id).empty())
      throw InputError(name + ": there is no check " + std::string(id).append(" to waive"));
  }
  return policy;
}

}  // namespace assay::cli
