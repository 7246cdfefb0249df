#include "gpu_worker/sandbox/usage.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <csignal>
#include <ctime>

#include "gpu_worker/sandbox/confinement/confine.h"
#include "gpu_worker/sandbox/host/host.h"
#include "gpu_worker/sandbox/system/folder.h"
#include "gpu_worker/sandbox/system/process.h"

namespace assay::sandbox {
namespace {

using wire::Clock;
using wire::Descriptor;

// Looks are spaced to take a thousandth of a core, within these bounds.
constexpr double kRestForEachSecondOfLooking = 1000;
constexpr double kShortestRestSeconds = 0.25;
constexpr double kLongestRestSeconds = 2;
// A sandbox at the edge of a limit gets this part of it as room, or any rise would cost a look.
constexpr int64_t kLeastRoomDivisor = 16;

constexpr int kMostNestedFolders = 64;
// What the kernel may buffer in each. The syscall filter keeps them from being enlarged.
constexpr int64_t kPipeBytes = 64 << 10;
constexpr int64_t kSocketBytes = 256 << 10;
// This part of the limit on tasks is a crowd.
constexpr int64_t kCrowdDivisor = 4;
constexpr int kLowestPriority = 19;

struct Excess : std::runtime_error {
  using std::runtime_error::runtime_error;
};

void RequireAtMost(int64_t limit, int64_t count, const char* what) {
  if (count > limit) throw Excess("went over the limit of " + std::to_string(limit) + " " + what);
}

void RequireAtMostBytes(int64_t limit, int64_t bytes, const char* what) {
  if (bytes > limit) throw Excess(OverLimit(limit, what));
}

int64_t Room(int64_t limit, int64_t used) {
  return std::max(limit - used, limit / kLeastRoomDivisor);
}

int64_t FreeBytes(const Descriptor& folder) {
  struct statfs disk {};
  return fstatfs(folder.get(), &disk) == 0 ? static_cast<int64_t>(disk.f_bfree) * disk.f_bsize : 0;
}

double ProcessorSeconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

}  // namespace

std::string OverLimit(int64_t bytes, const std::string& what) {
  return "went over the limit of " + std::to_string(bytes >> 20) + " MiB of " + what;
}

Meter::Meter(pid_t group, const Spec& spec)
    : group_(group),
      limits_(spec.limits),
      // Or a hog would meet the kernel's killer first, and that proves nothing against it.
      memory_limit_(std::min(limits_.memory_bytes, HostMemoryBytes() / 4 * 3)),
      scratch_(open(spec.scratch.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)) {
  std::error_code missing;  // Then the sandbox cannot be built, and says so.
  scratch_inside_ = spec.level == Level::kNamespaces
                        ? kScratchInside
                        : std::filesystem::canonical(spec.scratch, missing).string();
}

std::string Meter::FindExcess() {
  if (Clock::now() < next_glance_) return "";
  try {
    GlanceAtTasks();
    next_glance_ = next_task_glance_;
    const bool memory = memory_.Trips(-ReadHostMemory().available_bytes);
    const bool disk = disk_.Trips(-FreeBytes(scratch_));
    if (!memory && !disk && Clock::now() < next_look_) return "";
    const double started = ProcessorSeconds();
    Look();
    next_look_ =
        wire::After(std::clamp(kRestForEachSecondOfLooking * (ProcessorSeconds() - started),
                               kShortestRestSeconds, kLongestRestSeconds));
    return "";
  } catch (const Excess& excess) {
    return excess.what();
  }
}

void Meter::SetPaused(bool paused) {
  paused_ = paused;
  // The first process may not have made its group yet.
  for (const pid_t target : {group_, -group_}) kill(target, paused ? SIGSTOP : SIGCONT);
}

void Meter::EmptyScratchIfCrowded() {
  ended_ = true;
  try {
    Files files;
    AddFolder(scratch_, 0, files);
    if (files.bytes <= limits_.scratch_bytes / 2 && files.count <= limits_.files / 2) return;
  } catch (const Excess&) {
    // More than crowded.
  }
  EmptyFolder(scratch_);
}

// A sandbox can make a look slow, so this is called throughout one.
void Meter::GlanceAtTasks() {
  if (ended_ || Clock::now() < next_task_glance_) return;
  next_task_glance_ = Clock::now() + kGlanceInterval;
  const int64_t total = HostTasks();
  const bool surge = tasks_.Rise(total) > limits_.tasks / kCrowdDivisor;
  if (!tasks_.Trips(total)) return;
  // A fork bomb would multiply while it is counted, and leave ever less time for counting.
  if (surge) kill(-group_, SIGSTOP);
  CountTasks();
  if (surge && !paused_) kill(-group_, SIGCONT);
}

std::vector<pid_t> Meter::CountTasks() {
  const int64_t crowd = limits_.tasks / kCrowdDivisor;
  std::vector<pid_t> members;
  int64_t tasks = 0;
  const Descriptor proc(open("/proc", O_PATH | O_CLOEXEC));
  ForEachName(proc, [&](const char* name) {
    const pid_t process = std::atoi(name);
    struct stat threads {};
    if (process <= 0 || getpgid(process) != group_ ||
        fstatat(proc.get(), (std::string(name) + "/task").c_str(), &threads, 0) != 0)
      return;
    members.push_back(process);
    const int64_t before = tasks;
    tasks += static_cast<int64_t>(threads.st_nlink) - 2;  // A link for each thread.
    RequireAtMost(limits_.tasks, tasks, "processes and threads");
    // A crowd must not keep its keeper, or other jobs, from the processor.
    if (before <= crowd && tasks > crowd) setpriority(PRIO_PGRP, group_, kLowestPriority);
  });
  tasks_.Set(std::min(crowd, Room(limits_.tasks, tasks)));
  return members;
}

void Meter::Look() {
  std::vector<Process> processes;
  Holdings holdings;
  std::set<pid_t> unreadable;
  int64_t resident = 0;
  for (const pid_t id : CountTasks()) {
    GlanceAtTasks();
    const Process& process = processes.emplace_back(id);
    RequireAtMostBytes(memory_limit_, process.ResidentBytes(), "memory");
    resident += process.ResidentBytes();
    found_stopped_ |= !paused_ && process.IsStopped();
    OfferToOutOfMemoryKiller(std::to_string(id));  // It can take the offer back.
    if (process.AddHoldings(scratch_inside_, holdings)) continue;
    // One that is ending is unreadable too, for a moment.
    if (unreadable_.contains(id)) throw Excess("hid a process from being measured");
    unreadable.insert(id);
  }
  unreadable_ = std::move(unreadable);

  // The length of a mapping overstates a sparse one.
  const int64_t shared =
      std::min(holdings.shared_memory.Bytes(), ReadHostMemory().most_shared_bytes) +
      kPipeBytes * std::ssize(holdings.pipes) + kSocketBytes * std::ssize(holdings.sockets);
  if (resident + shared > memory_limit_) {
    resident = 0;
    for (const Process& process : processes) {
      GlanceAtTasks();
      resident += process.ProportionalBytes();
      RequireAtMostBytes(memory_limit_, resident + shared, "memory");
    }
  }
  memory_.Set(Room(memory_limit_, resident + shared));

  Files files{.bytes = holdings.deleted_files.Bytes()};
  RequireAtMostBytes(limits_.scratch_bytes, files.bytes, "files");
  AddFolder(scratch_, 0, files);
  disk_.Set(Room(limits_.scratch_bytes, files.bytes));
}

void Meter::AddFolder(const Descriptor& folder, int depth, Files& files) {
  RequireAtMost(kMostNestedFolders, depth, "nested folders");
  ForEachName(folder, [&](const char* name) {
    GlanceAtTasks();
    struct stat facts {};
    if (fstatat(folder.get(), name, &facts, AT_SYMLINK_NOFOLLOW) != 0) return;
    files.bytes += facts.st_blocks * S_BLKSIZE;
    RequireAtMostBytes(limits_.scratch_bytes, files.bytes, "files");
    RequireAtMost(limits_.files, ++files.count, "files and folders");
    if (S_ISDIR(facts.st_mode)) AddFolder(OpenOwnFolder(folder.get(), name), depth + 1, files);
  });
}

}  // namespace assay::sandbox
