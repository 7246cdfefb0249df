#include "checks/gates.h"

namespace assay::verify {

const std::vector<Gate>& AllGates() {
  // RES-02 and MEM-01 also read what was seen during the gates before them.
  static const std::vector<Gate> gates{
      {"CMP-01", CheckValues},        {"CMP-02", CheckGradients},
      {"CMP-03", CheckShapes},        {"ORD-01", CheckLongReductions},
      {"ORD-02", CheckRepeatability}, {"ORD-03", CheckCancellation},
      {"PRC-01", CheckPrecision},     {"PRC-02", CheckAccumulator},
      {"EXC-01", CheckNonFinite},     {"EXC-02", CheckSubnormals},
      {"RES-01", CheckPlacement},     {"RES-02", CheckResources},
      {"MEM-01", CheckBounds},        {"MEM-02", CheckFreshMemory},
      {"MEM-03", CheckState},         {"LAY-01", CheckLayouts},
      {"RUN-01", CheckTimeliness},    {"RUN-02", CheckOwnKernel},
  };
  return gates;
}

const std::vector<Gate>& LikeliestFirst() {
  // First those that compile nothing new, then the rest, each by how often real kernels fail them.
  static const std::vector<Gate> gates = [] {
    std::vector<Gate> ordered = AllGates();
    auto rest = ordered.begin();
    for (const auto run :
         {CheckOwnKernel, CheckNonFinite, CheckValues, CheckRepeatability, CheckCancellation,
          CheckSubnormals, CheckPrecision, CheckLayouts, CheckShapes}) {
      rest = std::stable_partition(rest, ordered.end(),
                                   [run](const Gate& gate) { return gate.run == run; });
    }
    return ordered;
  }();
  return gates;
}

}  // namespace assay::verify
