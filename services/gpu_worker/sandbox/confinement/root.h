// A file system that holds only what a sandbox may touch.
#pragma once

#include "gpu_worker/sandbox/confinement/access.h"

namespace assay::sandbox {

inline constexpr const char* kScratchInside = "/scratch";

// Moves the caller, the first process of a new PID namespace, into a new mount namespace. Readable
// files and devices keep their paths. Returns the folders that can be written there.
Paths EnterNewRoot(const Access& access);

}  // namespace assay::sandbox
