// Each guest is a real process in a real sandbox, and reaches only for what its test set up.
#include "gpu_worker/sandbox/sandbox.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>

#include <csignal>
#include <fstream>
#include <functional>

#include "gpu_worker/sandbox/fork_server.h"
#include "gpu_worker/sandbox/scratch.h"

namespace assay::sandbox {
namespace {

using ipc::Descriptor;
using testing::HasSubstr;

constexpr int64_t kMiB = 1 << 20;
constexpr const char* kSuccess = "exited with status 0";
constexpr const char* kDenied = "exited with status 1";

class SandboxTest : public testing::TestWithParam<Level> {
 protected:
  void SetUp() override {
    const Ending ending = Run([] { return true; });
    if (ending.our_fault) GTEST_SKIP() << "this host cannot have the level: " << ending.how;
  }

  // The guest exits with 0 if it returns true. `meanwhile` runs outside, before the sandbox is
  // ended.
  Ending Run(const std::function<bool()>& guest,
             const std::function<void(Sandbox&)>& meanwhile = {}) {
    auto [ours, theirs] = ipc::Channel::Pair();
    const pid_t server = fork();
    if (server == 0) {
      ours.Close();
      std::optional<Inmate> inmate = ServeForks(std::move(theirs), {shelf_.path()});
      if (inmate) channel_ = &inmate->channel;
      _exit(inmate && guest() ? 0 : 1);
    }
    Ending ending;
    {
      ForkClient client(std::move(ours));
      Sandbox sandbox(client, {.level = GetParam(), .scratch = scratch_.path(), .limits = limits_});
      if (meanwhile) meanwhile(sandbox);
      ending = sandbox.End(meanwhile ? 0 : 30);
    }
    waitpid(server, nullptr, 0);
    return ending;
  }

  // Holds what `use` takes for long enough that the keeper sees it.
  std::string Holding(const std::function<void()>& use) {
    return Run([&] {
             use();
             return usleep(700'000) == 0;
           })
        .how;
  }

  Scratch scratch_;
  Scratch shelf_;  // Readable inside.
  Scratch home_;   // Stands for the user's files.
  Limits limits_;
  ipc::Channel* channel_ = nullptr;
};

bool CanOpen(const std::filesystem::path& path, int flags) {
  return Descriptor(open(path.c_str(), flags, 0600)).get() >= 0;
}

template <typename Address>
bool CanConnect(int family, const Address& address) {
  const Descriptor client(socket(family, SOCK_STREAM, 0));
  return connect(client.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

template <typename Address>
Descriptor Listen(int family, Address& address) {
  Descriptor listener(socket(family, SOCK_STREAM, 0));
  socklen_t length = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  ipc::Checked(bind(listener.get(), generic, length), "bind");
  ipc::Checked(listen(listener.get(), 4), "listen");
  ipc::Checked(getsockname(listener.get(), generic, &length), "getsockname");
  return listener;
}

TEST_P(SandboxTest, WritesOnlyItsScratchAndReadsOnlyWhatItWasGiven) {
  std::ofstream(home_.path() / "secret") << "secret";
  std::ofstream(shelf_.path() / "book") << "book";
  EXPECT_EQ(Run([] { return CanOpen("made", O_CREAT | O_WRONLY); }).how, kSuccess);
  EXPECT_TRUE(exists(scratch_.path() / "made"));
  EXPECT_EQ(Run([&] { return CanOpen(shelf_.path() / "book", O_RDONLY); }).how, kSuccess);
  EXPECT_EQ(Run([&] { return CanOpen(shelf_.path() / "book", O_WRONLY); }).how, kDenied);
  EXPECT_EQ(Run([&] { return CanOpen(home_.path() / "secret", O_RDONLY); }).how, kDenied);
  EXPECT_EQ(Run([&] { return CanOpen(home_.path() / "new", O_CREAT | O_WRONLY); }).how, kDenied);

  EXPECT_EQ(Run([&] { return CanOpen(home_.path() / "secret", O_ACCMODE); }).how, kDenied);

  const auto before = status(home_.path() / "secret").permissions();
  Run([&] { return chmod((home_.path() / "secret").c_str(), 0777) == 0; });
  EXPECT_EQ(status(home_.path() / "secret").permissions(), before);
}

TEST_P(SandboxTest, InheritsNoDescriptor) {
  const Descriptor file(
      fcntl(Descriptor(open(home_.path().c_str(), O_RDONLY)).get(), F_DUPFD, 100));
  ASSERT_GE(file.get(), 100);
  EXPECT_EQ(Run([&] { return fcntl(file.get(), F_GETFD) >= 0; }).how, kDenied);
}

TEST_P(SandboxTest, ReachesNoListener) {
  sockaddr_in loopback{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  sockaddr_un named{.sun_family = AF_UNIX};
  (shelf_.path() / "socket").string().copy(named.sun_path, sizeof named.sun_path - 1);
  const Descriptor tcp_listener = Listen(AF_INET, loopback);
  const Descriptor unix_listener = Listen(AF_UNIX, named);
  ASSERT_TRUE(CanConnect(AF_INET, loopback) && CanConnect(AF_UNIX, named));
  EXPECT_EQ(Run([&] { return CanConnect(AF_INET, loopback); }).how, kDenied);
  EXPECT_EQ(Run([&] { return CanConnect(AF_UNIX, named); }).how, kDenied);
}

TEST_P(SandboxTest, CannotTouchTheProcessThatStartedIt) {
  const pid_t test = getpid();
  EXPECT_EQ(Run([&] { return kill(test, 0) == 0; }).how, kDenied);
  EXPECT_EQ(
      Run([&] { return CanOpen("/proc/" + std::to_string(test) + "/environ", O_RDONLY); }).how,
      kDenied);
}

TEST_P(SandboxTest, SaysHowItEndedAndWhatItPrintedLast) {
  const Ending ending = Run([] {
    const std::string text = std::string(100'000, '.') + "last words";
    return write(STDERR_FILENO, text.data(), text.size()) > 0 && raise(SIGSEGV) == 0;
  });
  EXPECT_THAT(ending.how, HasSubstr("signal 11"));
  EXPECT_THAT(ending.last_output, testing::EndsWith("last words"));
  EXPECT_EQ(ending.last_output.size(), 4096);
  EXPECT_FALSE(ending.our_fault);
}

TEST_P(SandboxTest, EndsAGrandchildThatTriedToLeave) {
  Descriptor watch;
  const auto guest = [&] {
    if (fork() == 0) {
      setsid();
      if (fork() != 0) _exit(0);
      auto [held, sent] = ipc::Channel::Pair();
      channel_->Send(ipc::Json::object(), {sent.descriptor()});
      sleep(60);
    }
    return sleep(60) == 0;
  };
  const Ending ending = Run(guest, [&](Sandbox& sandbox) {
    watch = std::move(sandbox.channel().Receive(ipc::After(30)).descriptors.at(0));
  });
  EXPECT_EQ(ending.how, "was stopped");
  pollfd hung_up{.fd = watch.get(), .events = POLLIN};
  EXPECT_EQ(poll(&hung_up, 1, 0), 1);
}

TEST_P(SandboxTest, LimitsMemory) {
  limits_.memory_bytes = 64 * kMiB;
  std::string held;
  EXPECT_EQ(Holding([&] { held.assign(32 * kMiB, 'x'); }), kSuccess);
  EXPECT_THAT(Holding([&] { held.assign(96 * kMiB, 'x'); }), HasSubstr("64 MiB of memory"));
}

TEST_P(SandboxTest, LimitsProcesses) {
  limits_.tasks = 10;
  const auto start = [](int count) {
    for (int i = 0; i < count; ++i) {
      if (fork() == 0) _exit(static_cast<int>(sleep(60)));
    }
  };
  EXPECT_EQ(Holding([&] { start(5); }), kSuccess);
  EXPECT_THAT(Holding([&] { start(15); }), HasSubstr("10 processes"));
}

TEST_P(SandboxTest, LimitsOutputAndFiles) {
  limits_.output_bytes = limits_.scratch_bytes = 2 * kMiB;
  const auto fill = [](int descriptor, int64_t bytes) {
    ipc::Checked(write(descriptor, std::string(bytes, 'x').data(), bytes), "write");
  };
  EXPECT_EQ(Holding([&] { fill(STDOUT_FILENO, kMiB); }), kSuccess);
  EXPECT_THAT(Holding([&] { fill(STDOUT_FILENO, 3 * kMiB); }), HasSubstr("2 MiB of output"));
  EXPECT_EQ(Holding([&] { fill(creat("file", 0600), kMiB); }), kSuccess);
  EXPECT_THAT(Holding([&] { fill(creat("file", 0600), 3 * kMiB); }), HasSubstr("2 MiB of files"));
}

INSTANTIATE_TEST_SUITE_P(Levels, SandboxTest, testing::Values(Level::kNamespaces, Level::kLandlock),
                         [](const auto& level) {
                           return ipc::Json(level.param).get<std::string>();
                         });

}  // namespace
}  // namespace assay::sandbox
