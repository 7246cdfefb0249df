#include "gpu_worker/sandbox/confinement/confine.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/syscall.h>

#include <array>

namespace assay::sandbox {
namespace {

using wire::Checked;
using wire::Descriptor;

// Debian 12's headers stop at ABI 2.
constexpr uint64_t kRightsOfAbi1 = (uint64_t{1} << 13) - 1;
constexpr uint64_t kRefer = uint64_t{1} << 13;     // ABI 2
constexpr uint64_t kTruncate = uint64_t{1} << 14;  // ABI 3
constexpr uint64_t kIoctl = uint64_t{1} << 15;     // ABI 5
constexpr uint64_t kScopeSocketsAndSignals = 3;    // ABI 6

struct RulesetAttributes {
  uint64_t files = 0;
  uint64_t network = 0;  // Left to seccomp, which allows no such socket.
  uint64_t scopes = 0;
};

constexpr uint64_t kRead =
    LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR;
constexpr uint64_t kWrite = LANDLOCK_ACCESS_FS_WRITE_FILE | kTruncate;
constexpr uint64_t kRightsOnFiles =
    LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | kWrite | kIoctl;

// What libraries and the CUDA driver read of the host's /proc. The rest has the command lines of
// other processes. "self" is the first process: its children cannot read their own entries.
constexpr std::array kProcEntries{"self",    "cpuinfo", "meminfo", "stat",        "loadavg",
                                  "uptime",  "version", "vmstat",  "zoneinfo",    "swaps",
                                  "cgroups", "devices", "misc",    "filesystems", "modules",
                                  "driver",  "bus",     "sys",     "interrupts"};

}  // namespace

int LandlockVersion() {
  return static_cast<int>(std::max(
      0L, syscall(__NR_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION)));
}

void RestrictFiles(const Access& access, int version) {
  if (version < kOldestLandlock) {
    throw std::runtime_error("this kernel has no Landlock of ABI 2 or later (Linux 5.19)");
  }
  const RulesetAttributes handled{
      .files =
          kRightsOfAbi1 | kRefer | (version >= 3 ? kTruncate : 0) | (version >= 5 ? kIoctl : 0),
      .scopes = version >= kLandlockScopes ? kScopeSocketsAndSignals : 0};
  const Descriptor ruleset(static_cast<int>(
      Checked(syscall(__NR_landlock_create_ruleset, &handled, sizeof handled, 0), "Landlock")));

  const auto allow = [&](const std::filesystem::path& path, uint64_t rights) {
    const Descriptor file(open(path.c_str(), O_PATH | O_CLOEXEC));
    if (file.get() < 0) return;  // Nothing is allowed there, then.
    if (!std::filesystem::is_directory(path)) rights &= kRightsOnFiles;
    const landlock_path_beneath_attr rule{.allowed_access = rights & handled.files,
                                          .parent_fd = file.get()};
    Checked(syscall(__NR_landlock_add_rule, ruleset.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0),
            "allowing " + path.string());
  };
  for (const auto& path : access.readable) allow(path, kRead);
  for (const auto& path : access.devices) allow(path, kRead | kWrite | kIoctl);
  for (const auto& path : access.writable) allow(path, handled.files);
  // A rule binds to an inode, and /proc makes new ones unless the old are in use, so these
  // descriptors are left open.
  const auto allow_in_proc = [&](const std::string& name, uint64_t rights) {
    const std::string path = "/proc/" + name;
    if (open(path.c_str(), O_PATH | O_CLOEXEC) >= 0) allow(path, rights);
  };
  if (access.own_proc) {
    allow("/proc", kRead);
  } else {
    for (const char* name : kProcEntries) allow_in_proc(name, kRead);
  }
  allow_in_proc("self/task", kWrite);  // The CUDA driver names its threads there.

  Checked(syscall(__NR_landlock_restrict_self, ruleset.get(), 0), "entering Landlock");
}

}  // namespace assay::sandbox
