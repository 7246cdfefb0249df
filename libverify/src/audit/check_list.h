// Every check in libverify/src/checks.
#pragma once

#include "trial/trial.h"

namespace assay::verify {

struct Gate {
  const char* id;
  int turn;
  void (*run)(Trial&);
};

// In their fixed order. RES-02 and MEM-01 also read what was seen during those before them.
std::vector<Gate> AllGates();
// The same in the order of AuditOptions::likeliest_first.
std::vector<Gate> LikeliestFirst();

}  // namespace assay::verify
