// The files that a sandbox may touch.
#pragma once

#include "gpu_worker/sandbox/confinement/spec.h"

namespace assay::sandbox {

struct Access {
  Paths readable;
  Paths devices;
  // The first is the scratch folder.
  Paths writable;
  // Whether /proc shows the sandbox's processes alone.
  bool own_proc = false;
};

}  // namespace assay::sandbox
