#include "gpu_worker/sandbox/system/process.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <sstream>

#include "gpu_worker/sandbox/system/folder.h"
#include "gpu_worker/sandbox/system/proc_file.h"

namespace assay::sandbox {
namespace {

using wire::Descriptor;

bool HasMemory(const std::string& status) { return BytesAfter(status, "VmSize:") > 0; }

bool IsSharedMemory(std::string_view name) {
  return name.starts_with("/memfd:") || name.starts_with("/dev/zero") ||
         name.starts_with("[anon_shmem:");
}

void AddDescriptor(const Descriptor& descriptors, const char* number, Holdings& holdings) {
  struct stat facts {};
  if (fstatat(descriptors.get(), number, &facts, 0) != 0) return;
  if (S_ISFIFO(facts.st_mode)) holdings.pipes.insert(facts.st_ino);
  if (S_ISSOCK(facts.st_mode)) holdings.sockets.insert(facts.st_ino);
  if (!S_ISREG(facts.st_mode) || facts.st_nlink > 0) return;
  std::array<char, 16> name{};
  const bool memory = readlinkat(descriptors.get(), number, name.data(), name.size() - 1) > 0 &&
                      IsSharedMemory(name.data());
  (memory ? holdings.shared_memory : holdings.deleted_files).open[facts.st_ino] =
      facts.st_blocks * S_BLKSIZE;
}

// `line` is "start-end rights offset device inode name".
void AddMapping(const std::string& line, const std::string& scratch, Holdings& holdings) {
  if (!line.ends_with(" (deleted)") && !line.ends_with("]")) return;
  std::istringstream fields(line);
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t offset = 0;
  ino_t inode = 0;
  char dash = 0;
  std::string unused;
  std::string name;
  fields >> std::hex >> start >> dash >> end >> unused >> offset >> unused >> std::dec >> inode;
  std::getline(fields >> std::ws, name);
  const bool memory = IsSharedMemory(name);
  // A library that the host has upgraded since it was loaded is not the sandbox's doing.
  if (!memory && !name.starts_with(scratch + "/")) return;
  constexpr uint64_t kBeyondAnyLimit = uint64_t{1} << 40;  // Keeps sums from overflowing.
  int64_t& bytes = (memory ? holdings.shared_memory : holdings.deleted_files).mapped[inode];
  bytes = std::max(bytes, static_cast<int64_t>(std::min(offset + (end - start), kBeyondAnyLimit)));
}

}  // namespace

int64_t Holdings::Nameless::Bytes() const {
  int64_t total = 0;
  for (const auto& [inode, bytes] : open) total += bytes;
  for (const auto& [inode, bytes] : mapped) total += open.contains(inode) ? 0 : bytes;
  return total;
}

Process::Process(pid_t id)
    : id_(id),
      folder_("/proc/" + std::to_string(id)),
      status_(ReadProcFile(folder_ + "/status").value_or("")) {
  if (HasMemory(status_)) return;
  const std::string threads = folder_ + "/task/";
  ForEachName(Descriptor(open(threads.c_str(), O_PATH | O_CLOEXEC)), [&](const char* thread) {
    if (HasMemory(status_)) return;
    folder_ = threads + thread;
    status_ = ReadProcFile(folder_ + "/status").value_or("");
  });
}

bool Process::IsStopped() const {
  // The second is by a debugger.
  return status_.find("\nState:\tT") != std::string::npos ||
         status_.find("\nState:\tt") != std::string::npos;
}

int64_t Process::ResidentBytes() const {
  return BytesAfter(status_, "RssAnon:") + BytesAfter(status_, "VmSwap:") +
         BytesAfter(status_, "VmPTE:") + BytesAfter(status_, "HugetlbPages:");
}

int64_t Process::ProportionalBytes() const {
  const std::optional<std::string> shares = ReadProcFile(folder_ + "/smaps_rollup");
  if (!shares) {
    const bool ended = !HasMemory(ReadProcFile(folder_ + "/status").value_or(""));
    return ended ? 0 : ResidentBytes();
  }
  return BytesAfter(*shares, "Pss_Anon:") + BytesAfter(*shares, "SwapPss:") +
         BytesAfter(status_, "VmPTE:") + BytesAfter(status_, "HugetlbPages:");
}

bool Process::AddHoldings(const std::string& scratch, Holdings& holdings) const {
  if (!HasMemory(status_)) return true;
  const Descriptor descriptors(open((folder_ + "/fd").c_str(), O_RDONLY | O_CLOEXEC));
  if (descriptors.get() < 0) return errno != EACCES;
  ForEachName(descriptors,
              [&](const char* number) { AddDescriptor(descriptors, number, holdings); });

  const std::optional<std::string> mappings = ReadProcFile(folder_ + "/maps");
  if (!mappings) return errno != EACCES;
  std::istringstream lines(*mappings);
  for (std::string line; std::getline(lines, line);) AddMapping(line, scratch, holdings);
  return true;
}

void OfferToOutOfMemoryKiller(const std::string& process) {
  constexpr std::string_view kFirstToGo = "1000";
  const Descriptor file(
      open(("/proc/" + process + "/oom_score_adj").c_str(), O_WRONLY | O_CLOEXEC));
  // It may have ended.
  std::ignore = write(file.get(), kFirstToGo.data(), kFirstToGo.size());
}

}  // namespace assay::sandbox
