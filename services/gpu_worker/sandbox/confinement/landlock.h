// Landlock: file rules that need no privilege.
#pragma once

#include "gpu_worker/sandbox/confinement/access.h"

namespace assay::sandbox {

// Under ABI 1 no file can be renamed into another folder, which Triton's cache does.
inline constexpr int kOldestLandlock = 2;
// From this version on, signals cannot leave the sandbox either.
inline constexpr int kLandlockScopes = 6;

// The kernel's Landlock ABI, or 0 if it has none.
int LandlockVersion();

// Also bars the caller from the memory, descriptors and environment of any process outside.
void RestrictFiles(const Access& access, int version);

}  // namespace assay::sandbox
