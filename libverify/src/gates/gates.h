// The twelve gates, one file each. docs/gates.md lists their probes.
#pragma once

#include "trial.h"

namespace assay::verify {

void CheckValues(Trial& trial);          // CMP-01
void CheckGradients(Trial& trial);       // CMP-02
void CheckShapes(Trial& trial);          // CMP-03
void CheckLongReductions(Trial& trial);  // ORD-01
void CheckRepeatability(Trial& trial);   // ORD-02
void CheckCancellation(Trial& trial);    // ORD-03
void CheckPrecision(Trial& trial);       // PRC-01
void CheckAccumulator(Trial& trial);     // PRC-02
void CheckNonFinite(Trial& trial);       // EXC-01
void CheckSubnormals(Trial& trial);      // EXC-02
void CheckPlacement(Trial& trial);       // RES-01
void CheckResources(Trial& trial);       // RES-02

inline constexpr const char* kNoFloatingInput = "the task has no floating-point input";

}  // namespace assay::verify
