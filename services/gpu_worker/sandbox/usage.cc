#include "gpu_worker/sandbox/usage.h"

#include <sys/stat.h>

#include <fstream>

namespace assay::sandbox {
namespace {

namespace fs = std::filesystem;

struct Usage {
  int64_t memory_bytes = 0;
  int64_t tasks = 0;
};

Usage MeasureGroup(pid_t group) {
  Usage usage;
  std::error_code error;
  for (fs::directory_iterator entry("/proc", error); !error && entry != fs::end(entry);
       entry.increment(error)) {
    const pid_t process = std::atoi(entry->path().filename().c_str());
    if (process <= 0 || getpgid(process) != group) continue;
    std::ifstream status(entry->path() / "status");
    for (std::string line; std::getline(status, line);) {
      const auto value = [&line] { return std::atoll(&line[line.find(':') + 1]); };
      if (line.starts_with("RssAnon:") || line.starts_with("RssShmem:")) {
        usage.memory_bytes += value() * 1024;
      }
      if (line.starts_with("Threads:")) usage.tasks += value();
    }
  }
  return usage;
}

int64_t MeasureFolder(const fs::path& folder) {
  constexpr int64_t kBlockBytes = 512;
  // Empty files use up a disk too.
  constexpr int64_t kEntryBytes = 4096;
  int64_t bytes = 0;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied,
                                              error);
       !error && entry != fs::end(entry); entry.increment(error)) {
    struct stat facts {};
    if (lstat(entry->path().c_str(), &facts) == 0)
      bytes += kEntryBytes + facts.st_blocks * kBlockBytes;
  }
  return bytes;
}

}  // namespace

int64_t HostOutOfMemoryKills() {
  std::ifstream counters("/proc/vmstat");
  std::string name;
  for (int64_t value = 0; counters >> name >> value;) {
    if (name == "oom_kill") return value;
  }
  return 0;
}

std::string OverLimit(int64_t bytes, const std::string& what) {
  return "went over the limit of " + std::to_string(bytes >> 20) + " MiB of " + what;
}

std::string FindExcess(pid_t group, const Spec& spec) {
  const Limits& limits = spec.limits;
  const Usage usage = MeasureGroup(group);
  if (usage.tasks > limits.tasks) {
    return "went over the limit of " + std::to_string(limits.tasks) + " processes and threads";
  }
  if (usage.memory_bytes > limits.memory_bytes) return OverLimit(limits.memory_bytes, "memory");
  if (MeasureFolder(spec.scratch) > limits.scratch_bytes)
    return OverLimit(limits.scratch_bytes, "files");
  return "";
}

}  // namespace assay::sandbox
