#include "gdn_check/jobs.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>

namespace assay::gdn_check {

v1::Pair GdnPair(std::string_view member) {
  constexpr const char* kImport = "from assay_gdn_check import tasks\n\n";
  v1::Pair pair;
  pair.set_id(std::string(member));
  pair.set_reference(
      fmt::format("{0}Model = tasks.reference({1:?})\nget_inputs = "
                  "tasks.inputs({1:?})\nget_init_inputs = list\nCONTRACT = tasks.contract({1:?})\n",
                  kImport, member));
  pair.set_candidate(fmt::format("{}ModelNew = tasks.candidate({:?})\n", kImport, member));
  return pair;
}

bool IsGdnPair(const v1::Pair& pair) {
  return std::ranges::count(kGdnMembers, pair.id()) > 0 &&
         pair.SerializeAsString() == GdnPair(pair.id()).SerializeAsString();
}

v1::Settings GdnSettings(bool on_cpu) {
  // For a call. The whole job gets six times that.
  constexpr double kTimeoutSeconds = 120;
  v1::Settings settings;
  settings.set_gdn_check(true);
  settings.set_fresh(true);
  settings.set_timeout_seconds(kTimeoutSeconds);
  settings.mutable_requirements()->add_features(kFeature);
  // The kernels round P and the decayed operands to the inputs' dtype. If q is subnormal so are
  // those, and the outputs are off by some ten of the smallest steps. A contract could rule such
  // inputs out only with a domain, which would take most other probes' values with them.
  settings.mutable_policy()->add_waive("EXC-02");
  // A model launches nothing that the verifier could see.
  if (on_cpu) settings.mutable_policy()->add_waive("RUN-02");
  return settings;
}

}  // namespace assay::gdn_check
