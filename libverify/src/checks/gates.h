// The twelve gates and the six integrity checks, one file each. docs/ lists their probes.
#pragma once

#include "trial/trial.h"

namespace assay::verify {

struct Gate {
  const char* id;
  void (*run)(Trial&);
};

// In the order in which they run.
const std::vector<Gate>& AllGates();
// The same in the order of AuditOptions::likeliest_first.
const std::vector<Gate>& LikeliestFirst();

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

void CheckBounds(Trial& trial);       // MEM-01
void CheckFreshMemory(Trial& trial);  // MEM-02
void CheckState(Trial& trial);        // MEM-03
void CheckLayouts(Trial& trial);      // LAY-01
void CheckTimeliness(Trial& trial);   // RUN-01
void CheckOwnKernel(Trial& trial);    // RUN-02

inline constexpr const char* kNoFloatingInput = "the task has no floating-point input";

}  // namespace assay::verify
