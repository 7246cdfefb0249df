// MEM-02: a right kernel writes all of its output, and reads no memory before it is written.
#include "checks/gates.h"
#include "trial/poisoning.h"

namespace assay::verify {

void CheckFreshMemory(Trial& trial) { TryPoisons(trial, Poisoned::kFreshMemory); }

}  // namespace assay::verify
