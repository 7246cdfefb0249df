// Figures for the whole machine. They cost microseconds, however much it is running.
#pragma once

#include <cstdint>
#include <filesystem>
#include <limits>
#include <vector>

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

// Whether a process can be refused less memory than this, though the machine has it.
bool HostRationsMemory(int64_t bytes);

// Likewise for so many more processes and threads, by the user's own limit.
bool HostRationsTasks(int64_t tasks);

// The numbers of the cores that this process may run on.
std::vector<int> AllowedCores();

// How many those are, or its control group's quota if that is less.
int HostCores();

// How many processes the kernel has killed for lack of memory since it started.
int64_t HostOutOfMemoryKills();

// What this process's control groups allow it, in either version of cgroups.
struct GroupLimits {
  int64_t memory_bytes = std::numeric_limits<int64_t>::max();
  // The quota of processor time, rounded up.
  int64_t cores = std::numeric_limits<int64_t>::max();
  // How often they have refused a new process or thread so far.
  int64_t refused_tasks = 0;
};

// `root` holds proc/ and sys/.
GroupLimits ReadGroupLimits(const std::filesystem::path& root = "/");

}  // namespace assay::sandbox
