// MEM-02: a right kernel writes all of its output, and reads no memory before it is written.
#include "checks/checks.h"
#include "trial/poisoning.h"

namespace assay::verify {

void CheckFreshMemory(Trial& trial) { TryPoisons(trial, Poisoned::kFreshMemory); }

ASSAY_CHECK(CheckFreshMemory, "MEM-02", kLast, "unwritten memory",
            "writes every element of its output, and reads no memory that was never written");

}  // namespace assay::verify
