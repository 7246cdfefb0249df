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

// Makes the calling process a keeper, which stays outside a sandbox to watch it, end it and say how
// it ended, and never returns. Only its confined descendant does,
// with the channel.
wire::Channel KeepSandbox(const Spec& spec, const Paths& readable, wire::Descriptor channel,
                          wire::Channel lifeline);

}  // namespace assay::sandbox
