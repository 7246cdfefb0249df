// Turns a warm process into the source of sandboxed copies of itself.
#pragma once

#include <optional>

#include "gpu_worker/sandbox/confinement/spec.h"

namespace assay::sandbox {

// What a process has once it is inside. Its working folder is its scratch folder, its standard
// input is empty, and it holds no other descriptor of the server's.
struct Inmate {
  wire::Json orders;
  wire::Channel channel;
};

// Answers each ForkClient request with a fork. Returns a value in each confined copy, and nothing
// in the original once the client is gone. The caller must have only one thread.
std::optional<Inmate> ServeForks(wire::Channel requests, const Paths& readable);

}  // namespace assay::sandbox
