// The steps by which a process shuts itself in. Each throws if it cannot be taken.
#pragma once

#include "gpu_worker/sandbox/confinement/spec.h"

namespace assay::sandbox {

// For the keeper, before it forks: its next child starts a new PID namespace.
void EnterNamespaces();

struct Connections {
  // The only descriptor that is kept, beside the standard three.
  int channel;
  // Becomes standard output and error.
  wire::Descriptor& output;
  // To the keeper. Closed before any job's code can reach it.
  wire::Channel& news;
};

// For the keeper's child. With namespaces that child stays behind as init, and its child returns.
void Confine(const Spec& spec, const Paths& readable, const Connections& connections);

}  // namespace assay::sandbox
