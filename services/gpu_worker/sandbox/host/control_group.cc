#include "gpu_worker/sandbox/host/host.h"

#include <algorithm>
#include <sstream>

#include "gpu_worker/sandbox/system/proc_file.h"

namespace assay::sandbox {
namespace {

namespace fs = std::filesystem;

std::string TextOf(const fs::path& file) { return ReadProcFile(file).value_or(""); }

// No limit is written as "max" or -1.
void LowerToMemoryIn(const std::string& text, GroupLimits& limits) {
  int64_t bytes = 0;
  std::istringstream(text) >> bytes;
  if (bytes > 0) limits.memory_bytes = std::min(limits.memory_bytes, bytes);
}

void LowerToQuotaIn(const std::string& text, GroupLimits& limits) {
  int64_t quota = 0;
  int64_t period = 0;
  std::istringstream(text) >> quota >> period;
  if (quota > 0 && period > 0) limits.cores = std::min(limits.cores, (quota - 1) / period + 1);
}

// Each folder has the files of one version at most.
void LowerToFolder(const fs::path& folder, GroupLimits& limits) {
  LowerToMemoryIn(TextOf(folder / "memory.max"), limits);
  LowerToMemoryIn(TextOf(folder / "memory.limit_in_bytes"), limits);
  LowerToQuotaIn(TextOf(folder / "cpu.max"), limits);
  LowerToQuotaIn(TextOf(folder / "cpu.cfs_quota_us") + " " + TextOf(folder / "cpu.cfs_period_us"),
                 limits);
  limits.refused_tasks += NumberAfter("\n" + TextOf(folder / "pids.events"), "max ");
}

}  // namespace

GroupLimits ReadGroupLimits(const fs::path& root) {
  GroupLimits limits;
  std::istringstream lines(TextOf(root / "proc/self/cgroup"));
  for (std::string number, controllers, path; std::getline(lines, number, ':') &&
                                              std::getline(lines, controllers, ':') &&
                                              std::getline(lines, path);) {
    const fs::path mount = root / "sys/fs/cgroup" / controllers;
    // A group is bound by its ancestors' limits too. A container sees its own group as the root.
    for (fs::path group = fs::path(path).relative_path();; group = group.parent_path()) {
      LowerToFolder(mount / group, limits);
      if (group.empty()) break;
    }
  }
  return limits;
}

}  // namespace assay::sandbox
