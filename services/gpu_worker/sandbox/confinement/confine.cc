
#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "gpu_worker/sandbox/confinement/confine.h"
#include "gpu_worker/sandbox/host/host.h"
#include "gpu_worker/sandbox/system/process.h"

namespace assay::sandbox {
namespace {

using wire::Checked;
using wire::Descriptor;

// Not 0, so that running a program gives no capability back.
constexpr const char* kInsideId = "1000 ";
constexpr rlim_t kOpenFiles = 1024;

void WriteFile(const std::string& path, const std::string& text) {
  const Descriptor file(Checked(open(path.c_str(), O_WRONLY | O_CLOEXEC), "opening " + path));
  Checked(write(file.get(), text.data(), text.size()), "writing " + path);
}

Paths Devices(bool gpu) {
  Paths devices{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"};
  if (!gpu) return devices;
  for (const auto& entry : std::filesystem::directory_iterator("/dev")) {
    if (entry.path().filename().string().starts_with("nvidia")) devices.push_back(entry.path());
  }
  return devices;
}

// The first process of a PID namespace ignores its own signals, so the job runs as the second.
void ForkFromInit(wire::Channel& news, int channel) {
  const pid_t job = Checked(fork(), "fork");
  if (job == 0) return;
  close(channel);
  int status = 0;
  while (wait(&status) != job) {
  }
  news.Send({{"status", status}});
  _exit(0);  // The kernel now kills whatever is left in the namespace.
}

void SetLimits(const Spec& spec) {
  const auto lower = [](int resource, rlim_t value) {
    rlimit limit{};
    Checked(getrlimit(resource, &limit), "getrlimit");
    limit.rlim_cur = limit.rlim_max = std::min(limit.rlim_max, value);
    Checked(setrlimit(resource, &limit), "setrlimit");
  };
  lower(RLIMIT_CORE, 0);
  lower(RLIMIT_NOFILE, kOpenFiles);
  lower(RLIMIT_NICE, 0);
  lower(RLIMIT_RTPRIO, 0);
  // SIGXCPU would look like a crash. The hard limit sends SIGKILL, which is known for the host's.
  if (rlimit time{}; getrlimit(RLIMIT_CPU, &time) == 0) {
    time.rlim_cur = time.rlim_max;
    Checked(setrlimit(RLIMIT_CPU, &time), "setrlimit");
  }
  // Backstops for what can grow between two looks of the keeper.
  lower(RLIMIT_FSIZE, 2 * spec.limits.scratch_bytes);
  // Outside a user namespace the user's other tasks count too, so they get room to grow.
  lower(RLIMIT_NPROC, spec.level == Level::kNamespaces ? 2 * spec.limits.tasks
                                                       : HostTasks() + 16 * spec.limits.tasks);
}

void KeepTo(const std::vector<int>& cores) {
  if (cores.empty()) return;
  cpu_set_t set{};
  for (const int core : cores) CPU_SET(core, &set);
  Checked(sched_setaffinity(0, sizeof set, &set), "choosing its cores");
}

// Other jobs' folders lie beside this one.
void RequireUnreadable(const std::filesystem::path& scratch, const Paths& readable) {
  const std::filesystem::path place = canonical(scratch);
  for (const std::filesystem::path& path : readable) {
    std::error_code missing;
    const std::filesystem::path open = canonical(path, missing);
    if (!missing && std::ranges::mismatch(open, place).in1 == open.end()) {
      throw std::runtime_error("every job may read " + open.string() +
                               ", so scratch folders cannot be there; set TMPDIR to another place");
    }
  }
}

void DropPrivileges() {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> none{};
  Checked(syscall(SYS_capset, &header, none.data()), "dropping capabilities");
  Checked(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "setting no_new_privs");
}

void KeepOnlyOwnDescriptors(const Connections& connections) {
  Checked(dup2(Descriptor(open("/dev/null", O_RDONLY)).get(), STDIN_FILENO), "opening /dev/null");
  Checked(dup2(connections.output.get(), STDOUT_FILENO), "dup2");
  Checked(dup2(connections.output.get(), STDERR_FILENO), "dup2");
  connections.output.Close();
  std::vector<int> numbers;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    numbers.push_back(std::stoi(entry.path().filename()));
  }
  for (const int number : numbers) {
    const bool ours = number == connections.channel || number == connections.news.descriptor();
    if (number > STDERR_FILENO && !ours) close(number);
  }
}

}  // namespace

void EnterNamespaces() {
  const std::string user = std::to_string(geteuid());
  const std::string group = std::to_string(getegid());
  Checked(unshare(CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS),
          "making namespaces");
  WriteFile("/proc/self/setgroups", "deny");
  WriteFile("/proc/self/uid_map", kInsideId + user + " 1");
  WriteFile("/proc/self/gid_map", kInsideId + group + " 1");
}

void Confine(const Spec& spec, const Paths& readable, const Connections& connections) {
  const bool namespaces = spec.level == Level::kNamespaces;
  Access access{.readable = readable,
                .devices = Devices(spec.gpu),
                .writable = {spec.scratch},
                .own_proc = namespaces};
  access.readable.emplace_back(spec.gpu ? "/sys" : "/sys/devices/system/cpu");

  Checked(prctl(PR_SET_PDEATHSIG, SIGKILL), "tying the sandbox to its keeper");
  Checked(setsid(), "setsid");
  RequireUnreadable(spec.scratch, access.readable);
  OfferToOutOfMemoryKiller("self");
  KeepOnlyOwnDescriptors(connections);
  if (namespaces) {
    access.writable = EnterNewRoot(access);
    ForkFromInit(connections.news, connections.channel);
  }
  Checked(chdir(access.writable.front().c_str()), "entering the scratch folder");
  SetLimits(spec);
  KeepTo(spec.cores);
  DropPrivileges();
  const int landlock = std::min(LandlockVersion(), spec.newest_landlock);
  if (!namespaces || landlock >= kOldestLandlock) RestrictFiles(access, landlock);
  FilterSyscalls(namespaces, /*signals_are_scoped=*/landlock >= kLandlockScopes);
  connections.news.Close();
}

}  // namespace assay::sandbox
