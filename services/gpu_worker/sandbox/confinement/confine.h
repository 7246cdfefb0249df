// The steps by which a process shuts itself in: a file system that holds only what it may touch,
// Landlock's file rules, which need no privilege, and seccomp. Each throws if it cannot be taken.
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

inline constexpr const char* kScratchInside = "/scratch";

// Moves the caller, the first process of a new PID namespace, into a new mount namespace. Readable
// files and devices keep their paths. Returns the folders that can be written there.
Paths EnterNewRoot(const Access& access);

// Under ABI 1 no file can be renamed into another folder, which Triton's cache does.
inline constexpr int kOldestLandlock = 2;
// From this version on, signals cannot leave the sandbox either.
inline constexpr int kLandlockScopes = 6;

// The kernel's Landlock ABI, or 0 if it has none.
int LandlockVersion();

// Also bars the caller from the memory, descriptors and environment of any process outside.
void RestrictFiles(const Access& access, int version);

// The arguments say what is already shut off by other means.
void FilterSyscalls(bool own_namespaces, bool signals_are_scoped);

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
