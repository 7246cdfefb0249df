// What this process's control groups allow it, in either version of cgroups.
#pragma once

#include <cstdint>
#include <filesystem>
#include <limits>

namespace assay::sandbox {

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
