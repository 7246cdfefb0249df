#include "gpu_worker/sandbox/host/host.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "gpu_worker/sandbox/system/proc_file.h"

namespace assay::sandbox {
namespace {

bool IsLimitedBelow(int resource, int64_t wanted) {
  rlimit limit{};
  return getrlimit(resource, &limit) == 0 && std::cmp_less(limit.rlim_cur, wanted);
}

}  // namespace

int64_t HostTasks() {
  const std::string load = ReadProcFile("/proc/loadavg").value_or("");
  const size_t slash = load.find('/');
  return slash == std::string::npos ? 0 : std::atoll(&load[slash + 1]);
}

HostMemory ReadHostMemory() {
  const std::string text = ReadProcFile("/proc/meminfo").value_or("");
  const int64_t swapped = BytesAfter(text, "SwapTotal:") - BytesAfter(text, "SwapFree:");
  return {.available_bytes = BytesAfter(text, "MemAvailable:"),
          .most_shared_bytes = BytesAfter(text, "Shmem:") + swapped};
}

int64_t HostMemoryBytes() {
  return std::min(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), ReadGroupLimits().memory_bytes);
}

bool HostRationsMemory(int64_t bytes) {
  const std::string text = ReadProcFile("/proc/meminfo").value_or("");
  return IsLimitedBelow(RLIMIT_AS, bytes) || IsLimitedBelow(RLIMIT_DATA, bytes) ||
         (ReadProcFile("/proc/sys/vm/overcommit_memory") == "2\n" &&
          BytesAfter(text, "CommitLimit:") - BytesAfter(text, "Committed_AS:") < bytes);
}

bool HostRationsTasks(int64_t tasks) { return IsLimitedBelow(RLIMIT_NPROC, HostTasks() + tasks); }

std::vector<int> AllowedCores() {
  std::vector<int> cores;
  cpu_set_t allowed{};
  sched_getaffinity(0, sizeof allowed, &allowed);
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed)) cores.push_back(core);
  }
  return cores;
}

int HostCores() {
  const int64_t allowed = std::ssize(AllowedCores());
  const int64_t cores = allowed > 0 ? allowed : sysconf(_SC_NPROCESSORS_ONLN);
  return static_cast<int>(std::min(cores, ReadGroupLimits().cores));
}

int64_t HostOutOfMemoryKills() {
  return NumberAfter(ReadProcFile("/proc/vmstat").value_or(""), "oom_kill ");
}

}  // namespace assay::sandbox
