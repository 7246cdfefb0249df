#include "gpu_worker/sandbox/host.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "gpu_worker/sandbox/proc_file.h"

namespace assay::sandbox {
namespace {

// A group is bound by its ancestors' limits too. A container sees its own group as the root.
int64_t LowestLimit(int64_t bytes, const std::string& mount, std::filesystem::path group,
                    const char* file) {
  for (;; group = group.parent_path()) {
    const int64_t limit =
        std::atoll(ReadProcFile(mount + (group / file).string()).value_or("").c_str());
    if (limit > 0) bytes = std::min(bytes, limit);
    if (!group.has_relative_path()) return bytes;
  }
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
  int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  std::istringstream groups(ReadProcFile("/proc/self/cgroup").value_or(""));
  for (std::string line; std::getline(groups, line);) {
    const std::string group = line.substr(std::min(line.find('/'), line.size()));
    if (line.starts_with("0::")) bytes = LowestLimit(bytes, "/sys/fs/cgroup", group, "memory.max");
    if (line.find(":memory:") != std::string::npos)
      bytes = LowestLimit(bytes, "/sys/fs/cgroup/memory", group, "memory.limit_in_bytes");
  }
  return bytes;
}

int64_t HostOutOfMemoryKills() {
  return NumberAfter(ReadProcFile("/proc/vmstat").value_or(""), "oom_kill ");
}

}  // namespace assay::sandbox
