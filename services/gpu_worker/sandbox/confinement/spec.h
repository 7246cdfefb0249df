// What a sandbox is to be, and how it ended. docs/security.md describes the two levels.
#pragma once

#include <cstdint>
#include <filesystem>
#include <limits>
#include <string>
#include <vector>

#include "gpu_worker/wire/channel.h"

namespace assay::sandbox {

enum class Level {
  // New user, PID, mount, network, IPC and UTS namespaces, then Landlock if there is any, and
  // seccomp.
  kNamespaces,
  // Landlock and seccomp alone, for hosts that forbid user namespaces.
  kLandlock,
};
NLOHMANN_JSON_SERIALIZE_ENUM(Level,
                             {{Level::kNamespaces, "namespaces"}, {Level::kLandlock, "landlock"}})

// A sandbox that is seen to exceed any of these is killed.
struct Limits {
  // Anonymous and shared memory, page tables, pipes and sockets of all its processes; at most three
  // quarters of the machine's. Address space is not limited, since CUDA reserves terabytes of it.
  int64_t memory_bytes = int64_t{16} << 30;
  // Processes and threads together.
  int64_t tasks = 512;
  // Standard output and error together.
  int64_t output_bytes = int64_t{64} << 20;
  // Files in its scratch folder, and deleted ones that it still holds.
  int64_t scratch_bytes = int64_t{4} << 30;
  // Files and folders there.
  int64_t files = 100'000;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Limits, memory_bytes, tasks, output_bytes,
                                                scratch_bytes, files)

struct Spec {
  Level level = Level::kNamespaces;
  // The host folder that it may write in. It may be reused, and is then trusted no further. A
  // sandbox that ends with it over half full leaves it empty.
  std::string scratch;
  // Whether it may open the NVIDIA devices.
  bool gpu = false;
  Limits limits;
  // The processors that it runs on. Empty means all of the worker's.
  std::vector<int> cores;
  // Handed to the process inside, unread.
  wire::Json orders = wire::Json::object();
  // Uses no more of Landlock than this ABI has, as an older kernel would.
  int newest_landlock = std::numeric_limits<int>::max();
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Spec, level, scratch, gpu, limits, cores, orders,
                                                newest_landlock)

struct Ending {
  // Such as "was killed by signal 11 (Segmentation fault)" or "went over the limit of 512 tasks".
  std::string how;
  // The last few kilobytes of its standard output and error.
  std::string last_output;
  // The sandbox could not be built or watched, or was killed from outside, so `how` says nothing
  // about the code inside.
  bool our_fault = false;
  // The keeper ended it, on request or for going over a limit.
  bool stopped = false;
  // Of its first process, or -1 if that was killed.
  int exit_status = -1;
  // How the host let it down while it lived, if it did. See HostWatch.
  std::string host_trouble;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Ending, how, last_output, our_fault, stopped, exit_status,
                                   host_trouble)

// The host files that every sandbox may read and execute. Missing ones are passed over.
using Paths = std::vector<std::filesystem::path>;

}  // namespace assay::sandbox
