// What Confine is made of: a file system that holds only what a sandbox may touch, Landlock's file
// rules, which need no privilege, and seccomp against the system calls that no job needs.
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

// What is already shut off by other means.
struct Protection {
  bool own_namespaces = false;
  bool signals_are_scoped = false;
};

void FilterSyscalls(const Protection& protection);

}  // namespace assay::sandbox
