// Which endings a guest can feign, and which are the host's.
#include "gpu_worker/sandbox/host/host_watch.h"

#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <csignal>
#include <thread>

#include "gpu_worker/sandbox/sandbox_fixture.h"

namespace assay::sandbox {
namespace {

class HostWatchTest : public SandboxFixture {
 protected:
  // `meanwhile` gets the guest's process id, as the host knows it.
  Ending Disturb(const std::function<void(pid_t)>& meanwhile) {
    const Guest waits = [&] {
      channel_->Receive();
      channel_->Send(wire::Json::object());
      channel_->Receive();
      return true;
    };
    return Run(waits, [&](Sandbox& sandbox) {
      const int channel = sandbox.channel().descriptor();
      const int wanted = 1;
      setsockopt(channel, SOL_SOCKET, SO_PASSCRED, &wanted, sizeof wanted);
      sandbox.channel().Send(wire::Json::object());
      alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(ucred))> control{};
      char byte = 0;
      iovec data{.iov_base = &byte, .iov_len = 1};
      msghdr header{.msg_iov = &data,
                    .msg_iovlen = 1,
                    .msg_control = control.data(),
                    .msg_controllen = control.size()};
      ASSERT_EQ(recvmsg(channel, &header, 0), 1);
      ucred sender{};
      std::memcpy(&sender, CMSG_DATA(CMSG_FIRSTHDR(&header)), sizeof sender);
      ASSERT_GT(sender.pid, 1);
      meanwhile(sender.pid);
    });
  }
};

TEST_P(HostWatchTest, AKillFromOutsideIsOurFault) {
  const Ending ending = Disturb([](pid_t guest) {
    kill(guest, SIGKILL);
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
  });
  EXPECT_EQ(ending.how, "was killed from outside");
  EXPECT_TRUE(ending.our_fault);
}

TEST_P(HostWatchTest, AGuestThatIsStoppedFromOutsideWasPausedAndOneThatWaitsWasNot) {
  for (const int signal : {SIGSTOP, 0}) {
    const Ending ending = Disturb([signal](pid_t guest) {
      kill(guest, signal);
      std::this_thread::sleep_for(std::chrono::milliseconds(2500));
    });
    EXPECT_EQ(ending.host_trouble, signal == 0 ? "" : kPaused);
  }
}

TEST_P(HostWatchTest, AGuestThatKillsOrStopsItselfIsToBlame) {
  for (const int signal : {SIGKILL, SIGSTOP}) {
    for (const Guest& guest : std::vector<Guest>{
             [=] { return kill(getpid(), signal) == 0; }, [=] { return raise(signal) == 0; },
             [=] { return sigqueue(getpid(), signal, {}) == 0; }}) {
      const Ending ending = Run(guest);
      EXPECT_THAT(ending.how, testing::HasSubstr("tried to kill or stop itself"));
      EXPECT_FALSE(ending.our_fault);
      EXPECT_EQ(ending.host_trouble, "");
    }
  }
}

TEST_P(HostWatchTest, NorCanItHaveThatDoneInAnotherWay) {
  const std::vector<Guest> ways{
      [] { return kill(0, SIGKILL) == 0; },
      [] { return syscall(SYS_tkill, gettid(), SIGKILL) == 0; },
      [] {
        long result = -1;
        std::thread([&] { result = kill(gettid(), SIGKILL); }).join();
        return result == 0;
      },
      [] {
        const long self = syscall(SYS_pidfd_open, getpid(), 0);
        return syscall(SYS_pidfd_send_signal, self, SIGKILL, nullptr, 0) == 0;
      },
      [] { return fcntl(STDOUT_FILENO, F_SETSIG, SIGKILL) == 0; },
      [] { return syscall(SYS_clone, SIGKILL, 0, 0, 0, 0) >= 0; },
      [] {
        timer_t timer{};
        sigevent event{.sigev_signo = SIGKILL, .sigev_notify = SIGEV_SIGNAL};
        return timer_create(CLOCK_MONOTONIC, &event, &timer) == 0;
      },
      [] {
        const rlimit second{1, 1};
        return setrlimit(RLIMIT_CPU, &second) == 0;
      }};
  for (const Guest& way : ways) EXPECT_EQ(Run(way).how, kDenied) << &way - ways.data();
}

INSTANTIATE_TEST_SUITE_P(Levels, HostWatchTest,
                         testing::Values(Setting{"Namespaces", Level::kNamespaces},
                                         Setting{"Landlock", Level::kLandlock}),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace assay::sandbox
