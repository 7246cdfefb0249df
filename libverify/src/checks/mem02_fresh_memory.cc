// MEM-02: a right kernel writes all of its output, and reads no memory before it is written.
#include "checks/checks.h"
#include "sweeps/poisoning.h"

namespace assay::verify {

void CheckFreshMemory(Trial& trial) { SweepMemory(trial, RuleOnPoison(Poisoned::kFreshMemory)); }

ASSAY_CHECK(CheckFreshMemory, "MEM-02", kLast, "unwritten memory",
            "writes every element of its output, and reads no memory that was never written");

}  // namespace assay::verify
