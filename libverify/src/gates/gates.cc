#include "gates/gates.h"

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

}  // namespace assay::verify
