// Figures for the whole machine. They cost microseconds, however much it is running.
#pragma once

#include <cstdint>

namespace assay::sandbox {

// Processes and threads.
int64_t HostTasks();

struct HostMemory {
  int64_t available_bytes = 0;
  // All shared memory together is no more than this.
  int64_t most_shared_bytes = 0;
};
HostMemory ReadHostMemory();

// The machine's memory, or the limit of this process's control group if that is less.
int64_t HostMemoryBytes();

// Whether an allocation can be refused though the machine has the memory for it.
bool HostRationsMemory();

// The cores that this process may run on, or its control group's quota if that is less.
int HostCores();

// How many processes the kernel has killed for lack of memory since it started.
int64_t HostOutOfMemoryKills();

}  // namespace assay::sandbox
