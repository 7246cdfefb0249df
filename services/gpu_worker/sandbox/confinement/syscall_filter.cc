#include "gpu_worker/sandbox/confinement/confine.h"

#include <fcntl.h>
#include <linux/close_range.h>
#include <linux/sockios.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <initializer_list>
#include <memory>
#include <system_error>

namespace assay::sandbox {
namespace {

using Names = std::initializer_list<const char*>;

constexpr int kPretendSuccess = 0;
// The kernel reads an int argument from the low half of the register.
constexpr uint64_t kIntBits = 0xffffffff;
// Calls added after this one (Linux 5.17) are unknown to the oldest libseccomp that we build with.
constexpr int kLastKnownCall = 450;
constexpr int kLastGuardedCall = 511;
constexpr uint64_t kBtrfsRequests = 0x94;

scmp_arg_cmp Differs(unsigned argument, uint64_t value) {
  return {argument, SCMP_CMP_NE, value, 0};
}
scmp_arg_cmp HasBits(unsigned argument, uint64_t mask, uint64_t value) {
  return {argument, SCMP_CMP_MASKED_EQ, mask, value};
}

class Filter {
 public:
  // Calls under another ABI, such as 32-bit ones, kill the process.
  Filter() : context_(seccomp_init(SCMP_ACT_ALLOW), seccomp_release) {
    Check(context_
              ? seccomp_attr_set(context_.get(), SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS)
              : -ENOMEM);
  }

  void Answer(int error, int call, std::initializer_list<scmp_arg_cmp> only_if = {}) {
    Check(seccomp_rule_add_array(context_.get(), SCMP_ACT_ERRNO(error), call, only_if.size(),
                                 only_if.begin()));
  }

  void Answer(int error, Names names, std::initializer_list<scmp_arg_cmp> only_if = {}) {
    for (const char* name : names) Answer(error, seccomp_syscall_resolve_name(name), only_if);
  }

  void Kill(Names names, std::initializer_list<scmp_arg_cmp> only_if) {
    for (const char* name : names) {
      Check(seccomp_rule_add_array(context_.get(), SCMP_ACT_KILL_PROCESS,
                                   seccomp_syscall_resolve_name(name), only_if.size(),
                                   only_if.begin()));
    }
  }

  void Load() { Check(seccomp_load(context_.get())); }

 private:
  static void Check(int result) {
    if (result < 0) throw std::system_error(-result, std::generic_category(), "seccomp");
  }

  std::unique_ptr<void, void (*)(scmp_filter_ctx)> context_;
};

void CloseTheNetwork(Filter& filter) {
  // The CUDA driver opens a Unix socket, but can do without connecting it.
  filter.Answer(EACCES, {"socket", "socketpair"}, {Differs(0, AF_UNIX)});
  filter.Answer(ECONNREFUSED, {"connect"});
  // A datagram can be addressed without connect.
  for (const int type : {SOCK_DGRAM, SOCK_RAW}) {
    filter.Answer(EACCES, {"socket", "socketpair"}, {HasBits(1, 0xf, type)});
  }
}

void CloseTheKernel(Filter& filter) {
  // Other processes' memory.
  filter.Answer(EPERM, {"ptrace", "process_vm_readv", "process_vm_writev", "pidfd_getfd",
                        "process_madvise", "kcmp"});
  // New namespaces bring new capabilities. libc falls back from clone3, whose flags seccomp cannot
  // read.
  filter.Answer(EPERM, {"unshare", "setns"});
  filter.Answer(EPERM, {"clone"}, {HasBits(0, CLONE_NEWUSER, CLONE_NEWUSER)});
  filter.Answer(ENOSYS, {"clone3"});
  // Large attack surfaces; io_uring would also go round this filter.
  filter.Answer(ENOSYS, {"io_uring_setup", "bpf", "perf_event_open", "userfaultfd"});
  // The keyring and the kernel's log are not namespaced.
  filter.Answer(EPERM, {"keyctl", "add_key", "request_key", "syslog"});
  for (int call = kLastKnownCall + 1; call <= kLastGuardedCall; ++call) filter.Answer(ENOSYS, call);
}

void CloseWhatLandlockLeaves(Filter& filter) {
  // Build tools make these calls and stop if they fail, but need none of their effects.
  filter.Answer(kPretendSuccess, {"chmod", "fchmod", "fchmodat", "chown", "fchown", "lchown",
                                  "fchownat", "utime", "utimes", "futimesat", "utimensat"});
  filter.Answer(ENOTSUP, {"setxattr", "lsetxattr", "fsetxattr", "removexattr", "lremovexattr",
                          "fremovexattr"});
  filter.Answer(ENOTSUP, {"getxattr", "lgetxattr", "listxattr", "llistxattr"});
  // A watch would show the names in any folder, and a lease would stall others who open the file.
  filter.Answer(ENOSYS, {"inotify_init", "inotify_init1", "fanotify_init"});
  filter.Answer(EACCES, {"fcntl"}, {HasBits(1, kIntBits, F_SETLEASE)});
  // The file systems' own requests change the flags of files that are only open for reading, and
  // reserve space as fallocate does.
  for (const uint64_t family : {uint64_t{'f'}, uint64_t{'X'}, kBtrfsRequests})
    filter.Answer(ENOTTY, {"ioctl"}, {HasBits(1, 0xff00, family << 8)});
  // Before ABI 3, a file that cannot be written can still be cut short.
  filter.Answer(EACCES, {"truncate"});
  filter.Answer(EACCES, {"open"}, {HasBits(1, O_ACCMODE | O_TRUNC, O_RDONLY | O_TRUNC)});
  filter.Answer(EACCES, {"openat"}, {HasBits(2, O_ACCMODE | O_TRUNC, O_RDONLY | O_TRUNC)});
  // Linux's fourth access mode neither reads nor writes, so Landlock lets it open anything.
  filter.Answer(EACCES, {"open"}, {HasBits(1, O_ACCMODE, O_ACCMODE)});
  filter.Answer(EACCES, {"openat"}, {HasBits(2, O_ACCMODE, O_ACCMODE)});
  filter.Answer(ENOSYS, {"openat2"});
}

void CloseWhatTheKeeperCannotMeasure(Filter& filter) {
  // It measures and kills by process group. ninja asks for new groups, but can do without.
  filter.Answer(kPretendSuccess, {"setsid", "setpgid"});
  // Other cores may be another device's.
  filter.Answer(kPretendSuccess, {"sched_setaffinity"});
  // Memory that belongs to no process. Without namespaces these also lead to other programs.
  filter.Answer(EPERM, {"shmget", "shmat", "shmctl", "msgget", "msgsnd", "msgrcv", "msgctl",
                        "semget", "semop", "semtimedop", "semctl", "mq_open", "mq_unlink"});
  filter.Answer(ENOSYS, {"memfd_secret", "vmsplice"});
  // Pipes and sockets are counted at their usual size.
  filter.Answer(kPretendSuccess, {"fcntl"}, {HasBits(1, kIntBits, F_SETPIPE_SZ)});
  filter.Answer(kPretendSuccess, {"setsockopt"},
                {HasBits(1, kIntBits, SOL_SOCKET), HasBits(2, kIntBits, SO_SNDBUF)});
  // Fills a disk in an instant. libc falls back to writing.
  filter.Answer(EOPNOTSUPP, {"fallocate"});
  // A thread with descriptors of its own.
  filter.Answer(EPERM, {"clone"}, {HasBits(0, CLONE_THREAD | CLONE_FILES, CLONE_THREAD)});
  filter.Answer(EPERM, {"close_range"}, {HasBits(2, CLOSE_RANGE_UNSHARE, CLOSE_RANGE_UNSHARE)});
}

void CloseSharedNamespaces(Filter& filter, bool signals_are_scoped) {
  filter.Answer(EPERM, {"prlimit64", "sched_setscheduler", "sched_setattr", "sched_setparam"},
                {Differs(0, 0)});
  filter.Answer(kPretendSuccess, {"setpriority", "ioprio_set"});
  if (signals_are_scoped) return;
  filter.Answer(EPERM, {"kill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo"},
                {Differs(0, getpid())});
  filter.Answer(EPERM, {"tkill", "pidfd_send_signal"});
  // The owner of a descriptor is sent SIGIO.
  for (const int command : {F_SETOWN, F_SETOWN_EX})
    filter.Answer(EPERM, {"fcntl"}, {HasBits(1, kIntBits, command)});
  for (const int command : {FIOSETOWN, SIOCSPGRP})
    filter.Answer(EPERM, {"ioctl"}, {HasBits(1, kIntBits, command)});
}

// A process that is killed or stopped has then been so from outside, and is not to blame. One that
// tries it on itself ends in another way. With SIGCONT, two could keep each other from a pause.
void CloseKillingAndStopping(Filter& filter) {
  const scmp_arg_cmp itself{0, SCMP_CMP_EQ, static_cast<uint64_t>(getpid()), 0};
  const scmp_arg_cmp another = Differs(0, getpid());
  for (const int signal : {SIGKILL, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT}) {
    const auto sent_in = [signal](unsigned argument) {
      return HasBits(argument, kIntBits, signal);
    };
    filter.Kill({"kill", "rt_sigqueueinfo"}, {itself, sent_in(1)});
    filter.Kill({"tgkill", "rt_tgsigqueueinfo"}, {itself, sent_in(2)});
    filter.Answer(EPERM, {"kill", "rt_sigqueueinfo"}, {another, sent_in(1)});
    filter.Answer(EPERM, {"tgkill", "rt_tgsigqueueinfo"}, {another, sent_in(2)});
    filter.Answer(EPERM, {"tkill", "pidfd_send_signal"}, {sent_in(1)});
    // These have the kernel send it later.
    filter.Answer(EPERM, {"fcntl"}, {HasBits(1, kIntBits, F_SETSIG), sent_in(2)});
    filter.Answer(EPERM, {"prctl"}, {HasBits(0, kIntBits, PR_SET_PDEATHSIG), sent_in(1)});
    filter.Answer(EPERM, {"clone"}, {HasBits(0, CSIGNAL, signal)});
  }
  // A timer's signal is out of the filter's sight.
  filter.Answer(ENOSYS, {"timer_create"});
  filter.Answer(EPERM, {"setrlimit"}, {HasBits(0, kIntBits, RLIMIT_CPU)});
  filter.Answer(EPERM, {"prlimit64"}, {HasBits(1, kIntBits, RLIMIT_CPU), Differs(2, 0)});
}

}  // namespace

void FilterSyscalls(bool own_namespaces, bool signals_are_scoped) {
  // Apart, since libseccomp merges rules for one call. The kernel takes the stricter answer.
  Filter signals;
  CloseKillingAndStopping(signals);
  signals.Load();

  Filter filter;
  CloseTheNetwork(filter);
  CloseTheKernel(filter);
  CloseWhatLandlockLeaves(filter);
  CloseWhatTheKeeperCannotMeasure(filter);
  if (!own_namespaces) CloseSharedNamespaces(filter, signals_are_scoped);
  filter.Load();
}

}  // namespace assay::sandbox
