// What a guest can use up. Each way of doing so has a twin that stays under the limit.
#include <sched.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <atomic>
#include <cstring>
#include <fstream>
#include <thread>

#include "gpu_worker/sandbox/sandbox_fixture.h"

namespace assay::sandbox {
namespace {

using testing::HasSubstr;
using wire::Checked;

constexpr int64_t kMiB = 1 << 20;
// Long enough for a second look.
constexpr int kTwinMicroseconds = 400'000;
constexpr int kLongestStaySeconds = 10;

class UsageTest : public SandboxFixture {
 protected:
  UsageTest() { spec_.limits.memory_bytes = 128 * kMiB; }

  // `take` is given `under`, and then `over` in another sandbox.
  void ExpectLimit(const std::string& limit, int64_t under, int64_t over,
                   const std::function<void(int64_t)>& take) {
    const auto holding = [&](int64_t amount, int microseconds) {
      return Run([&] {
        take(amount);
        std::this_thread::sleep_for(std::chrono::microseconds(microseconds));
        return true;
      });
    };
    EXPECT_EQ(holding(under, kTwinMicroseconds).how, kSuccess);
    const Ending ending = holding(over, kLongestStaySeconds * 1'000'000);
    EXPECT_EQ(ending.how, "went over the limit of " + limit);
    EXPECT_TRUE(ending.stopped && !ending.our_fault);
    EXPECT_EQ(Run([] { return usleep(50'000) == 0; }).how, kSuccess) << "in the same folder";
  }

  void ExpectMemoryLimit(const std::function<void(int64_t)>& take) {
    ExpectLimit("128 MiB of memory", 32 * kMiB, 160 * kMiB, take);
  }

  void ExpectFileLimit(const std::function<void(int64_t)>& take) {
    spec_.limits.scratch_bytes = 2 * kMiB;
    ExpectLimit("2 MiB of files", kMiB / 2, 3 * kMiB, take);
  }
};

int Fill(int descriptor, int64_t bytes) {
  const std::string block(kMiB / 2, 'x');
  for (; bytes > 0; bytes -= std::ssize(block))
    Checked(write(descriptor, block.data(), block.size()), "write");
  return descriptor;
}

void* Touch(int64_t bytes, int sharing = MAP_PRIVATE) {
  return std::memset(mmap(nullptr, bytes, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0),
                     1, bytes);
}

void StartSleepers(
    int64_t count, const std::function<void()>& first = [] {}) {
  for (int i = 0; i < count; ++i) {
    if (fork() != 0) continue;
    first();
    _exit(static_cast<int>(sleep(kLongestStaySeconds)));
  }
}

int DeletedFile(int64_t bytes) {
  const int file = open("file", O_CREAT | O_RDWR, 0600);
  unlink("file");
  return Fill(file, bytes);
}

void MapAndClose(int file, int64_t bytes) {
  std::ignore = mmap(nullptr, bytes, PROT_NONE, MAP_SHARED, file, 0);
  close(file);
}

TEST_P(UsageTest, LimitsMemory) {
  ExpectMemoryLimit([](int64_t bytes) { Touch(bytes); });
}

TEST_P(UsageTest, AddsUpTheMemoryOfItsProcesses) {
  ExpectMemoryLimit([](int64_t bytes) { StartSleepers(4, [&] { Touch(bytes / 4); }); });
}

TEST_P(UsageTest, CountsMemoryThatForksShareOnce) {
  ExpectMemoryLimit([](int64_t bytes) {
    Touch(bytes / 2);
    void* shared = Touch(bytes / 2, MAP_SHARED);
    StartSleepers(12, [&] { std::memset(shared, 2, bytes / 2); });
  });
}

TEST_P(UsageTest, CountsMemoryThatIsNotMapped) {
  ExpectMemoryLimit([](int64_t bytes) { Fill(memfd_create("held", 0), bytes); });
}

TEST_P(UsageTest, CountsSharedMemoryThatIsNotResident) {
  ExpectMemoryLimit([](int64_t bytes) {
    for (; bytes > 0; bytes -= 8 * kMiB)
      madvise(Touch(8 * kMiB, MAP_SHARED), 8 * kMiB, MADV_DONTNEED);
  });
}

TEST_P(UsageTest, CountsWhatPipesAndSocketsCanHold) {
  ExpectMemoryLimit([](int64_t bytes) {
    std::array<int, 2> ends{};
    StartSleepers(5, [&] {
      for (int64_t held = 0; held < bytes / 5; held += kMiB) {
        Checked(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), "socketpair");
        for (int i = 0; i < 8; ++i) Checked(pipe(ends.data()), "pipe");
      }
    });
  });
}

TEST_P(UsageTest, CountsAProcessWhoseFirstThreadHasEnded) {
  ExpectMemoryLimit([](int64_t bytes) {
    StartSleepers(1, [bytes] {
      std::thread([bytes] {
        usleep(50'000);
        Touch(bytes);
        _exit(static_cast<int>(sleep(kLongestStaySeconds)));
      }).detach();
      syscall(SYS_exit, 0);
    });
  });
}

TEST_P(UsageTest, EndsAProcessThatHidesWhatItHolds) {
  const Ending ending = Run([] {
    prctl(PR_SET_DUMPABLE, 0);
    Fill(memfd_create("held", 0), 160 * kMiB);
    return sleep(kLongestStaySeconds) == 0;
  });
  EXPECT_EQ(ending.how, "hid a process from being measured");
}

TEST_P(UsageTest, StaysFirstInLineForTheKernelsKiller) {
  const Guest is_first = [] {
    int score = 0;
    std::ifstream("/proc/self/oom_score_adj") >> score;
    return score == 1000;
  };
  if (WorksOutside(is_first)) GTEST_SKIP() << "everything is first in line here";
  const Ending ending = Run([&] {
    if (!is_first()) return false;
    std::ofstream("/proc/thread-self/oom_score_adj") << 999;
    for (int i = 0; i < 100 * kLongestStaySeconds && !is_first(); ++i) usleep(10'000);
    return is_first();
  });
  EXPECT_EQ(ending.how, kSuccess);
}

TEST_P(UsageTest, CannotEnlargeABufferOrReserveADisk) {
  EXPECT_TRUE(Barred([] { return fallocate(creat("file", 0600), 0, 0, kMiB) == 0; }));
  EXPECT_EQ(Run([] { return posix_fallocate(open("file", O_RDWR), 0, kMiB) == 0; }).how, kSuccess);
  EXPECT_TRUE(Barred([] {
    std::array<int, 2> ends{};
    Checked(pipe(ends.data()), "pipe");
    fcntl(ends[0], F_SETPIPE_SZ, kMiB);
    return fcntl(ends[0], F_GETPIPE_SZ) == kMiB;
  }));
}

TEST_P(UsageTest, LimitsTheFoldersInMemory) {
  if (spec_.level != Level::kNamespaces) GTEST_SKIP() << "this level has none";
  const auto fits = [&](const char* path, int64_t bytes) {
    return Run([&] { return posix_fallocate(open(path, O_CREAT | O_RDWR, 0600), 0, bytes) == 0; })
        .how;
  };
  for (const char* path : {"/tmp/assay-filler", "/dev/shm/assay-filler"}) {
    EXPECT_EQ(fits(path, kMiB), kSuccess);
    EXPECT_EQ(fits(path, 257 * kMiB), kDenied);
  }
}

TEST_P(UsageTest, LimitsProcessesAndThreads) {
  spec_.limits.tasks = 10;
  ExpectLimit("10 processes and threads", 4, 14, [](int64_t count) {
    StartSleepers(count / 2);
    for (int i = 0; i < count / 2; ++i) std::thread(sleep, kLongestStaySeconds).detach();
  });
}

TEST_P(UsageTest, LimitsOutput) {
  spec_.limits.output_bytes = 2 * kMiB;
  ExpectLimit("2 MiB of output", kMiB, 3 * kMiB, [](int64_t bytes) { Fill(STDOUT_FILENO, bytes); });
}

TEST_P(UsageTest, LimitsFiles) {
  ExpectFileLimit([](int64_t bytes) { Fill(creat("file", 0600), bytes); });
}

TEST_P(UsageTest, CountsDeletedFilesThatAreOpenOrMapped) {
  ExpectFileLimit([](int64_t bytes) {
    DeletedFile(bytes / 2);
    MapAndClose(DeletedFile(bytes / 2), bytes / 2);
  });
}

TEST_P(UsageTest, CountsFilesInAFolderThatCannotBeListed) {
  ExpectFileLimit([](int64_t bytes) {
    const std::string folder = std::to_string(bytes);
    Checked(mkdir(folder.c_str(), 0300), "mkdir");
    Fill(creat((folder + "/file").c_str(), 0600), bytes);
  });
}

TEST_P(UsageTest, LimitsTheNumberOfFiles) {
  spec_.limits.files = 100;
  ExpectLimit("100 files and folders", 90, 110, [](int64_t count) {
    for (int i = 0; i < count; ++i) close(creat(std::to_string(i).c_str(), 0600));
  });
}

TEST_P(UsageTest, LimitsTheDepthOfFolders) {
  ExpectLimit("64 nested folders", 60, 70, [](int64_t depth) {
    for (int i = 0; i < depth; ++i) {
      mkdir("folder", 0700);
      Checked(chdir("folder"), "chdir");
    }
  });
}

// The kernel's own limit on processes does not bind root, so then the keeper is all there is.
class ForkBombTest : public SandboxFixture {};

TEST_P(ForkBombTest, IsEndedLongBeforeItHasRunItsCourse) {
  constexpr int kMostForks = 2000;
  spec_.limits.tasks = 64;
  prepare_server_ = [] {  // So that it is as fast on any machine.
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
  };
  auto* forks = new (Touch(sizeof(std::atomic<int>), MAP_SHARED)) std::atomic<int>(0);
  const Ending ending = Run([&] {
    usleep(100'000);  // A job starts only once it has been sent its text.
    while (++*forks < kMostForks && fork() >= 0) {
    }
    return sleep(kLongestStaySeconds) == 0;
  });
  EXPECT_THAT(ending.how, HasSubstr("64 processes"));
  EXPECT_LT(forks->load(), kMostForks);
  munmap(forks, sizeof *forks);
}

TEST_P(UsageTest, ABrakePausesEveryProcessAndIsNoTroubleOfTheHosts) {
  auto* steps = new (Touch(sizeof(std::atomic<int>), MAP_SHARED)) std::atomic<int>(0);
  const auto moves_within = [&](int milliseconds) {
    const int before = *steps;
    for (int waited = 0; waited < milliseconds && *steps == before; ++waited) usleep(1000);
    return *steps != before;
  };
  const Ending ending = Run(
      [&] {
        // Each tries to keep the other going.
        const bool is_child = fork() == 0;
        for (int step = 0; step < 100'000; ++step) {
          if (is_child) ++*steps;
          kill(0, SIGCONT);
          usleep(100);
        }
        return true;
      },
      [&](Sandbox& sandbox) {
        ASSERT_TRUE(moves_within(10'000));
        sandbox.brake()->Set(true);
        for (int tries = 0; tries < 100 && moves_within(100); ++tries) usleep(50'000);
        EXPECT_FALSE(moves_within(kTwinMicroseconds / 1000));
        sandbox.brake()->Set(false);
        EXPECT_TRUE(moves_within(10'000));
        sandbox.brake()->Set(true);
      });
  EXPECT_EQ(ending.how, "was stopped");
  EXPECT_EQ(ending.host_trouble, "");
  munmap(steps, sizeof *steps);
}

INSTANTIATE_TEST_SUITE_P(Levels, UsageTest,
                         testing::Values(Setting{"namespaces", Level::kNamespaces},
                                         Setting{"landlock", Level::kLandlock}),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Levels, ForkBombTest,
                         testing::Values(Setting{"namespaces", Level::kNamespaces},
                                         Setting{"namespaces_as_root", Level::kNamespaces, true},
                                         Setting{"landlock", Level::kLandlock},
                                         Setting{"landlock_as_root", Level::kLandlock, true}),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace assay::sandbox
