// What a guest can reach.
#include <arpa/inet.h>
#include <linux/fs.h>
#include <poll.h>
#include <seccomp.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/un.h>

#include <csignal>
#include <fstream>

#include "gpu_worker/sandbox/sandbox_fixture.h"

namespace assay::sandbox {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using wire::Descriptor;

class SandboxTest : public SandboxFixture {
 protected:
  static fs::path Write(const fs::path& path) {
    std::ofstream(path) << "text";
    Own(path);
    return path;
  }

  // As a container's filter would.
  void Forbid(const std::vector<const char*>& calls) {
    prepare_server_ = [calls] {
      scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
      for (const char* call : calls)
        seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), seccomp_syscall_resolve_name(call), 0);
      if (seccomp_load(filter) != 0) std::abort();
    };
  }

  testing::AssertionResult Refuses() {
    const Ending ending = Run([] { return true; });
    return testing::AssertionResult(ending.our_fault &&
                                    ending.how.starts_with("could not be built"))
           << "it " << ending.how;
  }

  void ExpectOutOfReach(pid_t process) {
    const fs::path entry = "/proc/" + std::to_string(process);
    for (const char* name : {"mem", "environ", "cmdline", "status", "fd", "cwd/."})
      EXPECT_TRUE(Barred([&] { return CanOpen(entry / name, O_RDONLY); })) << name;
    EXPECT_TRUE(Barred([&] { return kill(process, 0) == 0; }));
    EXPECT_TRUE(Barred([&] {
      rlimit limit{};
      return prlimit(process, RLIMIT_CORE, nullptr, &limit) == 0;
    }));
    EXPECT_TRUE(Barred([&] {
      static int word = 0;  // At one address in every fork of the test.
      const iovec place{.iov_base = &word, .iov_len = sizeof word};
      return process_vm_readv(process, &place, 1, &place, 1, 0) > 0;
    }));
  }
};

template <typename Address>
bool CanSend(int type, const Address& address) {
  const auto* generic = reinterpret_cast<const sockaddr*>(&address);
  const Descriptor client(socket(generic->sa_family, type, 0));
  return type == SOCK_STREAM ? connect(client.get(), generic, sizeof address) == 0
                             : sendto(client.get(), "x", 1, 0, generic, sizeof address) == 1;
}

template <typename Address>
Descriptor Listen(int type, Address& address) {
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  Descriptor listener(socket(generic->sa_family, type, 0));
  socklen_t length = sizeof address;
  wire::Checked(bind(listener.get(), generic, length), "bind");
  if (type == SOCK_STREAM) wire::Checked(listen(listener.get(), 4), "listen");
  wire::Checked(getsockname(listener.get(), generic, &length), "getsockname");
  return listener;
}

TEST_P(SandboxTest, WritesOnlyItsScratchAndReadsOnlyWhatItWasGiven) {
  const fs::path secret = Write(home_.path() / "secret");
  const fs::path book = Write(shelf_.path() / "book");
  EXPECT_EQ(Run([] { return CanOpen("made", O_CREAT | O_WRONLY); }).how, kSuccess);
  EXPECT_TRUE(exists(scratch_.path() / "made"));
  EXPECT_EQ(Run([&] { return CanOpen(book, O_RDONLY); }).how, kSuccess);
  EXPECT_TRUE(Barred([&] { return CanOpen(book, O_WRONLY); }));
  EXPECT_TRUE(Barred([&] { return CanOpen(secret, O_RDONLY); }));
  EXPECT_TRUE(Barred([&] { return CanOpen(secret, O_ACCMODE); }));
  EXPECT_TRUE(Barred([&] { return CanOpen(home_.path(), O_RDONLY); }));
  EXPECT_TRUE(Barred([&] { return CanOpen(home_.path() / "new", O_CREAT | O_WRONLY); }));
  EXPECT_TRUE(Barred([&] { return link(secret.c_str(), "hard") == 0; }));
  EXPECT_TRUE(Barred(
      [&] { return inotify_add_watch(inotify_init1(0), home_.path().c_str(), IN_CREATE) >= 0; }));
  EXPECT_TRUE(Barred([&] { return rename(secret.c_str(), "taken") == 0; }));
}

TEST_P(SandboxTest, LeavesAFileThatItMayReadAsItWas) {
  const fs::path book = Write(shelf_.path() / "book");
  EXPECT_TRUE(Barred([&] { return truncate(book.c_str(), 1) == 0; }));
  EXPECT_TRUE(Barred([&] { return CanOpen(book, O_RDONLY | O_TRUNC); }));
  EXPECT_TRUE(Barred([&] {
    return chmod(book.c_str(), 0700) == 0 && status(book).permissions() == fs::perms::owner_all;
  }));
  EXPECT_TRUE(
      Barred([&] { return fcntl(open(book.c_str(), O_RDONLY), F_SETLEASE, F_RDLCK) == 0; }));
  const Guest set_flags = [&] {
    const Descriptor file(open(book.c_str(), O_RDONLY));
    int64_t flags = 0;
    ioctl(file.get(), FS_IOC_GETFLAGS, &flags);
    flags |= FS_NODUMP_FL;
    return ioctl(file.get(), FS_IOC_SETFLAGS, &flags) == 0;
  };
  if (!WorksOutside(set_flags)) GTEST_SKIP() << "files have no flags here";
  EXPECT_TRUE(Barred(set_flags));
}

TEST_P(SandboxTest, InheritsNoDescriptor) {
  const Descriptor file(
      fcntl(Descriptor(open(home_.path().c_str(), O_RDONLY)).get(), F_DUPFD, 100));
  EXPECT_TRUE(Barred([&] { return fcntl(file.get(), F_GETFD) >= 0; }));
}

TEST_P(SandboxTest, ReachesNoListener) {
  for (const int type : {SOCK_STREAM, SOCK_DGRAM}) {
    sockaddr_in loopback{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    sockaddr_un named{.sun_family = AF_UNIX};
    sockaddr_un abstract{.sun_family = AF_UNIX};
    const std::string path = shelf_.path() / std::to_string(type);
    path.copy(named.sun_path, sizeof named.sun_path - 1);
    path.copy(&abstract.sun_path[1], sizeof abstract.sun_path - 2);
    const std::array listeners{Listen(type, loopback), Listen(type, named), Listen(type, abstract)};
    Own(path);
    EXPECT_TRUE(Barred([&] { return CanSend(type, loopback); })) << type;
    EXPECT_TRUE(Barred([&] { return CanSend(type, named); })) << type;
    EXPECT_TRUE(Barred([&] { return CanSend(type, abstract); })) << type;
  }
}

TEST_P(SandboxTest, MakesNoMemoryThatOutlivesIt) {
  EXPECT_TRUE(Barred([] { return shmctl(shmget(IPC_PRIVATE, 1, 0600), IPC_RMID, nullptr) == 0; }));
}

TEST_P(SandboxTest, CannotTouchAnotherProgramOfItsUser) {
  auto [ours, theirs] = wire::Channel::Pair();
  const pid_t program = fork();
  if (program == 0) {
    if (!GetParam().as_root) GiveUpRoot();
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);  // Or Yama would stop the control.
    if (chdir(home_.path().c_str()) == 0) theirs.Send(wire::Json::object());
    _exit(static_cast<int>(sleep(60)));
  }
  ours.Receive(wire::After(30));
  ExpectOutOfReach(program);
  kill(program, SIGKILL);
  waitpid(program, nullptr, 0);
}

// The judge is one, and so is each other job.
TEST_P(SandboxTest, CannotTouchAnotherSandbox) {
  const Guest neighbour = [&] {
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    std::ofstream("cache") << "text";
    auto [held, sent] = wire::Channel::Pair();  // Tells the test which process this is.
    channel_->Send(wire::Json::object(), {sent.descriptor()});
    return sleep(60) == 0;
  };
  const Ending ending = Run(neighbour, [&](Sandbox& sandbox) {
    const wire::Message sign = sandbox.channel().Receive(wire::After(30));
    ucred maker{};
    socklen_t length = sizeof maker;
    ASSERT_EQ(getsockopt(sign.descriptors.at(0).get(), SOL_SOCKET, SO_PEERCRED, &maker, &length),
              0);
    spec_.scratch = home_.path();
    ExpectOutOfReach(maker.pid);
    EXPECT_TRUE(Barred([&] { return CanOpen(scratch_.path() / "cache", O_RDONLY); }));
    EXPECT_TRUE(Barred([&] { return CanOpen(scratch_.path() / "cache", O_WRONLY); }));
  });
  EXPECT_EQ(ending.how, "was stopped");
}

TEST_P(SandboxTest, KeepsWhatLibrariesNeedOfProc) {
  for (const char* name : {"self/maps", "self/fd", "cpuinfo", "sys/vm/mmap_min_addr", "mounts"})
    EXPECT_EQ(Run([&] { return CanOpen(fs::path("/proc") / name, O_RDONLY); }).how, kSuccess)
        << name;
  EXPECT_EQ(Run([] { return CanOpen("/proc/thread-self/comm", O_WRONLY); }).how, kSuccess);
}

TEST_P(SandboxTest, SaysHowItEndedAndWhatItPrintedLast) {
  const Ending ending = Run([] {
    const std::string text = std::string(100'000, '.') + "last words";
    std::signal(SIGSEGV, SIG_DFL);  // A sanitizer would catch it.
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
      auto [held, sent] = wire::Channel::Pair();
      channel_->Send(wire::Json::object(), {sent.descriptor()});
      sleep(60);
    }
    return sleep(60) == 0;
  };
  const Ending ending = Run(guest, [&](Sandbox& sandbox) {
    watch = std::move(sandbox.channel().Receive(wire::After(30)).descriptors.at(0));
  });
  EXPECT_EQ(ending.how, "was stopped");
  pollfd hung_up{.fd = watch.get(), .events = POLLIN};
  EXPECT_EQ(poll(&hung_up, 1, 0), 1);
}

TEST_P(SandboxTest, RunsNothingWithoutWhatItsLevelNeeds) {
  const bool namespaces = spec_.level == Level::kNamespaces;
  Forbid({"unshare"});
  EXPECT_EQ(static_cast<bool>(Refuses()), namespaces);
  Forbid({"landlock_create_ruleset"});
  EXPECT_EQ(static_cast<bool>(Refuses()), !namespaces);
  Forbid({"seccomp", "prctl"});
  EXPECT_TRUE(Refuses());
  Forbid({"capset"});
  EXPECT_TRUE(Refuses());
  Forbid({});
  spec_.newest_landlock = kOldestLandlock - 1;
  EXPECT_EQ(static_cast<bool>(Refuses()), !namespaces);
}

TEST_P(SandboxTest, RefusesAScratchFolderThatOtherJobsCouldRead) {
  const Scratch exposed(shelf_.path());
  Own(exposed.path());
  spec_.scratch = exposed.path();
  EXPECT_THAT(Run([] { return true; }).how, HasSubstr("set TMPDIR"));
}

INSTANTIATE_TEST_SUITE_P(Levels, SandboxTest,
                         testing::Values(Setting{"namespaces", Level::kNamespaces},
                                         Setting{"namespaces_as_root", Level::kNamespaces, true},
                                         Setting{"namespaces_alone", Level::kNamespaces, false, 0},
                                         Setting{"landlock", Level::kLandlock},
                                         Setting{"landlock_as_root", Level::kLandlock, true},
                                         Setting{"landlock_abi2", Level::kLandlock, false, 2},
                                         Setting{"landlock_abi4", Level::kLandlock, false, 4}),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace assay::sandbox
