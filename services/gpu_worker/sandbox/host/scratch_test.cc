#include <sys/resource.h>
#include <sys/stat.h>

#include <fstream>

#include "gpu_worker/sandbox/sandbox_fixture.h"

namespace assay::sandbox {
namespace {

namespace fs = std::filesystem;

TEST(ScratchTest, IsRemovedHoweverDeepAndClosedItsFoldersAre) {
  EXPECT_TRUE(InChild([] {
    GiveUpRoot();
    const rlimit few{.rlim_cur = 128, .rlim_max = 128};
    setrlimit(RLIMIT_NOFILE, &few);
    fs::path path;
    {
      const Scratch scratch;
      path = scratch.path();
      fs::current_path(path);
      std::ofstream("0") << "has the name that the first deep folder would be moved to";
      for (int depth = 0; depth < 3000; ++depth) {
        if (mkdir("closed", 0) != 0 || mkdir("deeper", 0300) != 0 || chdir("deeper") != 0)
          return false;
      }
    }
    return !exists(path);
  }));
}

TEST(ScratchTest, FollowsNoLinkWhenItIsRemoved) {
  const Scratch home;
  std::ofstream(home.path() / "kept") << "text";
  fs::create_directory_symlink(home.path(), Scratch().path() / "link");
  EXPECT_TRUE(exists(home.path() / "kept"));
}

TEST(ScratchTest, OnlyThoseOfDeadProcessesAreSweptAway) {
  const Scratch parent;
  const Scratch live(parent.path());
  const Scratch home;
  std::ofstream(home.path() / "kept") << "text";
  fs::create_directory(parent.path() / "assay-backup");
  fs::create_directory_symlink(home.path(), parent.path() / "assay-tmp.linked");
  InChild([&] {
    const Scratch abandoned(parent.path());
    const Scratch inner(abandoned.path());
    std::ofstream(inner.path() / "cache") << "text";
    return raise(SIGKILL) == 0;
  });
  const auto count = [&] { return std::distance(fs::directory_iterator(parent.path()), {}); };
  ASSERT_EQ(count(), 4);
  EXPECT_EQ(RemoveAbandonedScratch(parent.path()), 1);
  EXPECT_EQ(count(), 3);
  EXPECT_TRUE(exists(live.path()) && exists(home.path() / "kept"));
}

}  // namespace
}  // namespace assay::sandbox
