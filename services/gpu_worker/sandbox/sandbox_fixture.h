// For tests. Each guest is a real process in a real sandbox, reaches only for what its test set up,
// and takes a bounded amount even if no limit holds.
#pragma once

#include <fcntl.h>
#include <gmock/gmock.h>
#include <grp.h>
#include <gtest/gtest.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <functional>

#include "gpu_worker/sandbox/confinement/confine.h"
#include "gpu_worker/sandbox/fork_server.h"
#include "gpu_worker/sandbox/host/scratch.h"
#include "gpu_worker/sandbox/sandbox.h"

namespace assay::sandbox {

inline constexpr const char* kSuccess = "exited with status 0";
inline constexpr const char* kDenied = "exited with status 1";
inline constexpr uid_t kNobody = 65534;

// Its process exits with 0 if it returns true.
using Guest = std::function<bool()>;

// Root passes the checks that much of the sandbox has to cope with.
inline void GiveUpRoot() {
  if (geteuid() != 0) return;
  if (setgroups(0, nullptr) != 0 || setgid(kNobody) != 0 || setuid(kNobody) != 0) std::abort();
  prctl(PR_SET_DUMPABLE, 1);  // As after running a program.
}

inline bool InChild(const Guest& guest) {
  const pid_t child = fork();
  if (child == 0) _exit(guest() ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

inline bool CanOpen(const std::filesystem::path& path, int flags) {
  return wire::Descriptor(open(path.c_str(), flags, 0600)).get() >= 0;
}

struct Setting {
  const char* name;
  Level level;
  bool as_root = false;
  // Or else the host's.
  std::optional<int> landlock;
};

inline void PrintTo(const Setting& setting, std::ostream* out) { *out << setting.name; }

class SandboxFixture : public testing::TestWithParam<Setting> {
 protected:
  void SetUp() override {
    if (GetParam().as_root && geteuid() != 0) GTEST_SKIP() << "needs root";
    if (GetParam().landlock > LandlockVersion()) GTEST_SKIP() << "this kernel's Landlock is older";
    for (const Scratch* folder : {&scratch_, &shelf_, &home_}) Own(folder->path());
    const Ending ending = Run([] { return true; });
    if (testing::Value(ending.how, testing::ContainsRegex("namespace|/proc/self/|mount|no Landl")))
      GTEST_SKIP() << "this host cannot have the level: " << ending.how;
    ASSERT_EQ(ending.how, kSuccess);
  }

  // Gives it to the user that guests run as.
  static void Own(const std::filesystem::path& path) {
    if (geteuid() == 0 && !GetParam().as_root)
      wire::Checked(chown(path.c_str(), kNobody, kNobody), "chown");
  }

  // `meanwhile` runs outside, before the sandbox is ended.
  Ending Run(const Guest& guest, const std::function<void(Sandbox&)>& meanwhile = {}) {
    auto [ours, theirs] = wire::Channel::Pair();
    const pid_t server = fork();
    if (server == 0) {
      ours.Close();
      if (!GetParam().as_root) GiveUpRoot();
      prepare_server_();
      std::optional<Inmate> inmate = ServeForks(std::move(theirs), {shelf_.path()});
      if (inmate) channel_ = &inmate->channel;
      _exit(inmate && guest() ? 0 : 1);
    }
    Ending ending;
    {
      ForkClient client(std::move(ours));
      Sandbox sandbox(client, spec_);
      if (meanwhile) meanwhile(sandbox);
      ending = sandbox.End(meanwhile ? 0 : 30);
    }
    waitpid(server, nullptr, 0);
    return ending;
  }

  // The control: the same user and folder, but no sandbox.
  bool WorksOutside(const Guest& guest) const {
    return InChild([&] {
      if (!GetParam().as_root) GiveUpRoot();
      return chdir(spec_.scratch.c_str()) == 0 && guest();
    });
  }

  testing::AssertionResult Barred(const Guest& guest) {
    const std::string how = Run(guest).how;
    if (how != kDenied) return testing::AssertionFailure() << "inside, it " << how;
    if (!WorksOutside(guest)) return testing::AssertionFailure() << "it fails outside too";
    return testing::AssertionSuccess();
  }

  Scratch scratch_;
  Scratch shelf_;  // Readable inside.
  Scratch home_;   // Stands for the user's files.
  Spec spec_{.level = GetParam().level,
             .scratch = scratch_.path(),
             .newest_landlock = GetParam().landlock.value_or(Spec().newest_landlock)};
  std::function<void()> prepare_server_ = [] {};
  wire::Channel* channel_ = nullptr;
};

}  // namespace assay::sandbox
