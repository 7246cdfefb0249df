// seccomp: the system calls that no job needs.
#pragma once

namespace assay::sandbox {

// What is already shut off by other means.
struct Protection {
  bool own_namespaces = false;
  bool signals_are_scoped = false;
};

void FilterSyscalls(const Protection& protection);

}  // namespace assay::sandbox
