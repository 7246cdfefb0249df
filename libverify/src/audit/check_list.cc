#include "audit/check_list.h"

namespace assay::verify {

std::vector<Gate> AllGates() {
  constexpr int kLast = std::numeric_limits<int>::max();
#pragma push_macro("ASSAY_CHECK")
#undef ASSAY_CHECK
#define ASSAY_CHECK(function, id, turn, title, duty) \
  Gate {                                             \
    id, turn, [](Trial& trial) {                     \
      void function(Trial&);                         \
      function(trial);                               \
    }                                                \
  }
  return {
#include "checks.inc"
  };
#undef ASSAY_CHECK
#pragma pop_macro("ASSAY_CHECK")
}

std::vector<Gate> LikeliestFirst() {
  std::vector<Gate> gates = AllGates();
  std::ranges::stable_sort(gates, {}, &Gate::turn);
  return gates;
}

}  // namespace assay::verify
