#include "gpu_worker/sandbox/fork_server.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstring>

#include "gpu_worker/sandbox/confinement/confine.h"
#include "gpu_worker/sandbox/host/host_watch.h"
#include "gpu_worker/sandbox/usage.h"

namespace assay::sandbox {
namespace {

using wire::Checked;
using wire::Descriptor;

constexpr size_t kKeptOutputBytes = 4096;
constexpr int kHighestPriority = -20;
constexpr const char* kStoppedOnRequest = "was stopped";

std::string DescribeStatus(int status) {
  if (WIFEXITED(status)) return "exited with status " + std::to_string(WEXITSTATUS(status));
  if (WTERMSIG(status) == SIGSYS)
    return "tried to kill or stop itself, or made a 32-bit system call";
  return "was killed by signal " + std::to_string(WTERMSIG(status)) + " (" +
         strsignal(WTERMSIG(status)) + ")";
}

// From Linux 6.12, a process that asks for short turns gets them sooner. It needs no privilege.
void AskForShortTurns() {
  struct {
    uint32_t size = sizeof *this;
    uint32_t policy = SCHED_OTHER;
    uint64_t flags = 0;
    int32_t nice = getpriority(PRIO_PROCESS, 0);
    uint32_t priority = 0;
    uint64_t turn_nanoseconds = 100'000;
    std::array<uint64_t, 2> deadline_and_period{};
  } attributes;
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

class Keeper {
 public:
  Keeper(const Spec& spec, pid_t child, Descriptor output)
      : spec_(spec),
        child_(child),
        output_(std::move(output)),
        meter_(child, spec),
        host_(spec.scratch) {}

  Ending Watch(wire::Channel& lifeline, wire::Channel& news) {
    Ending ending{.how = WaitForEnd(lifeline)};
    ending.stopped = !ending.how.empty();
    // The child leads a process group that nothing inside can leave.
    kill(child_, SIGKILL);
    kill(-child_, SIGKILL);
    int status = 0;
    rusage used{};
    wait4(child_, &status, 0, &used);
    while (wait(nullptr) > 0) {
    }
    while (ReadOutput()) {
    }
    ending.last_output = tail_;
    meter_.EmptyScratchIfCrowded();
    try {
      const wire::Json last_word = news.Receive(wire::After(0)).body;
      ending.our_fault = last_word.contains("error");
      if (ending.our_fault) ending.how = "could not be built: " + last_word.value("error", "");
      status = last_word.value("status", status);
    } catch (const wire::ChannelError&) {
      // Only an init process or a failed set-up has anything to add.
    }
    if (ending.how.empty()) Explain(status, used, ending);
    // One that broke a limit may have caused the host's trouble.
    if (!ending.stopped || ending.how == kStoppedOnRequest)
      ending.host_trouble = meter_.found_stopped() ? kPaused : host_.Trouble();
    return ending;
  }

 private:
  // For a first process that the keeper did not end.
  void Explain(int status, const rusage& used, Ending& ending) const {
    if (WIFEXITED(status)) ending.exit_status = WEXITSTATUS(status);
    ending.how = DescribeStatus(status);
    if (!WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL) return;
    // Nothing inside can send it. Where memory runs out the kernel picks the largest sandbox, which
    // is to blame only if it broke its own limit.
    ending.stopped = used.ru_maxrss * 1024 > meter_.memory_limit();
    ending.our_fault = !ending.stopped;
    if (ending.stopped) {
      ending.how = OverLimit(meter_.memory_limit(), "memory");
    } else {
      ending.how = host_.RanOutOfMemory() ? "was killed when the host ran out of memory"
                                          : "was killed from outside";
    }
  }

  // Says why the sandbox must be killed, or nothing if its first process has ended.
  std::string WaitForEnd(wire::Channel& lifeline) {
    // Without pidfd_open this is -1, which poll passes over; the child is then noticed a tick late.
    const Descriptor exit_notice(static_cast<int>(syscall(__NR_pidfd_open, child_, 0)));
    for (;;) {
      std::array<pollfd, 3> watched{{{.fd = lifeline.descriptor(), .events = POLLIN},
                                     {.fd = output_.get(), .events = POLLIN},
                                     {.fd = exit_notice.get(), .events = POLLIN}}};
      const wire::Deadline slept_from = wire::Clock::now();
      poll(watched.data(), watched.size(), Meter::kGlanceInterval.count());
      host_.Glance(slept_from);
      if (watched[1].revents != 0) ReadOutput();
      if (output_bytes_ > spec_.limits.output_bytes)
        return OverLimit(spec_.limits.output_bytes, "output");

      siginfo_t exited{};
      waitid(P_PID, child_, &exited, WEXITED | WNOHANG | WNOWAIT);
      if (exited.si_pid != 0) return "";
      if (watched[0].revents != 0 && !Obey(lifeline)) return kStoppedOnRequest;
      if (std::string excess = meter_.FindExcess(); !excess.empty()) return excess;
    }
  }

  // Returns false if the lifeline has closed.
  bool Obey(wire::Channel& lifeline) {
    try {
      meter_.SetPaused(lifeline.Receive().body.at("paused"));
      return true;
    } catch (const wire::ChannelError&) {
      return false;
    }
  }

  bool ReadOutput() {
    std::array<char, 65536> buffer{};
    const ssize_t count = read(output_.get(), buffer.data(), buffer.size());
    if (count == 0) output_.Close();
    if (count <= 0) return false;
    output_bytes_ += count;
    tail_.append(buffer.data(), count);
    if (tail_.size() > kKeptOutputBytes) tail_.erase(0, tail_.size() - kKeptOutputBytes);
    return true;
  }

  const Spec& spec_;
  pid_t child_;
  Descriptor output_;
  Meter meter_;
  HostWatch host_;
  int64_t output_bytes_ = 0;
  std::string tail_;
};

[[noreturn]] void ReportAndExit(wire::Channel& channel, const wire::Json& report) {
  try {
    channel.Send(report);
  } catch (const wire::ChannelError&) {
    // Nobody is left to tell.
  }
  _exit(0);
}

// Makes the calling process a keeper, which stays outside a sandbox to watch it, end it and say how
// it ended, and never returns. Only its confined descendant does,
// with the channel.
wire::Channel KeepSandbox(const Spec& spec, const Paths& readable, Descriptor channel,
                          wire::Channel lifeline) {
  try {
    std::array<int, 2> pipe_ends{};
    Checked(pipe2(pipe_ends.data(), O_CLOEXEC), "pipe");
    Descriptor output(pipe_ends[0]);
    Descriptor inner_output(pipe_ends[1]);
    Checked(fcntl(output.get(), F_SETFL, O_NONBLOCK), "fcntl");
    auto [news, inner_news] = wire::Channel::Pair();
    Checked(prctl(PR_SET_CHILD_SUBREAPER, 1), "becoming a subreaper");
    // Few but root may, and it is root whose fork bombs the kernel's own limit does not bind.
    const int usual_priority = getpriority(PRIO_PROCESS, 0);
    setpriority(PRIO_PROCESS, 0, kHighestPriority);
    if (spec.level == Level::kNamespaces) EnterNamespaces();

    const pid_t child = Checked(fork(), "fork");
    if (child == 0) {
      lifeline.Close();
      news.Close();
      output.Close();
      try {
        Checked(setpriority(PRIO_PROCESS, 0, usual_priority), "setpriority");
        Confine(spec, readable,
                {.channel = channel.get(), .output = inner_output, .news = inner_news});
      } catch (const std::exception& error) {
        ReportAndExit(inner_news, {{"error", error.what()}});
      }
      return wire::Channel(std::move(channel));
    }
    AskForShortTurns();
    channel.Close();
    inner_output.Close();
    inner_news.Close();
    ReportAndExit(lifeline, Keeper(spec, child, std::move(output)).Watch(lifeline, news));
  } catch (const std::exception& error) {
    ReportAndExit(lifeline, Ending{.how = std::string("could not be built: ") + error.what(),
                                   .our_fault = true});
  }
}

}  // namespace

std::optional<Inmate> ServeForks(wire::Channel requests, const Paths& readable) {
  std::signal(SIGCHLD, SIG_IGN);  // Keepers report over their lifelines and need no reaping.
  for (;;) {
    wire::Message request;
    try {
      request = requests.Receive();
    } catch (const wire::ChannelError&) {
      return std::nullopt;
    }
    // If the fork fails, the descriptors close here and the client sees a lost keeper.
    if (fork() != 0) continue;
    requests.Close();
    std::signal(SIGCHLD, SIG_DFL);
    const auto spec = request.body.get<Spec>();
    wire::Channel channel = KeepSandbox(spec, readable, std::move(request.descriptors.at(0)),
                                        wire::Channel(std::move(request.descriptors.at(1))));
    return Inmate{spec.orders, std::move(channel)};
  }
}

}  // namespace assay::sandbox
