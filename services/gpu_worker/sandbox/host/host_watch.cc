#include "gpu_worker/sandbox/host/host_watch.h"

#include <fcntl.h>
#include <sys/vfs.h>

#include <algorithm>
#include <atomic>
#include <csignal>

#include "gpu_worker/sandbox/host/host.h"

namespace assay::sandbox {
namespace {

// A compiler that meets a full disk removes its files before the next glance, so nearly full
// counts.
constexpr uint64_t kLeastFreeBytes = uint64_t{64} << 20;
constexpr uint64_t kLeastFreeFiles = 64;
// On a small disk, less than this part of it.
constexpr uint64_t kLeastFreeDivisor = 16;

std::atomic<bool> continued = false;
std::atomic<bool> told_to_end = false;

}  // namespace

HostWatch::HostWatch(const std::string& scratch)
    : scratch_(open(scratch.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)),
      earlier_kills_(HostOutOfMemoryKills()),
      earlier_refused_tasks_(ReadGroupLimits().refused_tasks) {
  std::signal(SIGCONT, [](int) { continued = true; });
  // Sent to all of a worker's processes, these end compilers, which set their own handlers.
  for (const int signal : {SIGTERM, SIGINT, SIGHUP, SIGQUIT})
    std::signal(signal, [](int) { told_to_end = true; });
}

void HostWatch::Glance(wire::Deadline slept_from) {
  const wire::Deadline now = wire::Clock::now();
  // A sandbox can slow the keeper's measuring down, so that time counts only after a real stop. A
  // frozen control group or machine sends no signal.
  paused_ |= now - (continued.exchange(false) ? glanced_at_ : slept_from) > kShortestPause;
  glanced_at_ = now;
  disk_was_full_ |= DiskIsFull();
}

bool HostWatch::DiskIsFull() const {
  struct statfs disk {};
  if (fstatfs(scratch_.get(), &disk) != 0) return false;
  const auto is_short = [](uint64_t free, uint64_t total, uint64_t least) {
    return free < std::min(least, total / kLeastFreeDivisor);
  };
  const auto block = static_cast<uint64_t>(disk.f_bsize);
  return is_short(disk.f_bavail * block, disk.f_blocks * block, kLeastFreeBytes) ||
         is_short(disk.f_ffree, disk.f_files, kLeastFreeFiles);
}

bool HostWatch::RanOutOfMemory() const { return HostOutOfMemoryKills() > earlier_kills_; }

std::string HostWatch::Trouble() const {
  if (disk_was_full_) return "the disk of TMPDIR was full";
  if (RanOutOfMemory()) return "the host ran out of memory";
  if (ReadGroupLimits().refused_tasks > earlier_refused_tasks_)
    return "the worker's control group ran out of processes";
  if (told_to_end) return "its processes were told to end";
  return paused_ ? kPaused : "";
}

}  // namespace assay::sandbox
