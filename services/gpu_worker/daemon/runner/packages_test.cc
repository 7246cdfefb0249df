#include "gpu_worker/daemon/runner/packages.h"

#include <gtest/gtest.h>

#include <cmath>
#include <fstream>
#include <random>
#include <set>

#include "gpu_worker/sandbox/host/scratch.h"

namespace assay::worker {
namespace {

namespace fs = std::filesystem;

// Files' times move in ticks of up to 10 ms.
void AwaitNextTick() { std::this_thread::sleep_for(std::chrono::milliseconds(11)); }

TEST(Packages, NoDigestComesAgainAfterAChangeEvenOneThatIsUndone) {
  const sandbox::Scratch site;
  fs::create_directories(site.path() / "deep/inside");
  std::set<std::string> seen{DigestOfFiles({site.path()})};
  std::mt19937 random(1);
  for (int step = 0; step < 40; ++step) {
    AwaitNextTick();
    const fs::path file = site.path() / (random() % 2 == 0 ? "deep/inside/ops.py" : "ops.py");
    if (!exists(file)) {
      std::ofstream(file) << 'a';
    } else if (random() % 2 == 0) {
      remove(file);
    } else {
      const fs::file_time_type written = last_write_time(file);
      std::ofstream(file) << 'b';
      last_write_time(file, written);
    }
    const std::string digest = DigestOfFiles({site.path()});
    EXPECT_TRUE(seen.insert(digest).second) << step;
    EXPECT_EQ(DigestOfFiles({site.path() / "deep", site.path(), site.path() / "absent"}), digest);
  }
}

TEST(Packages, PythonsCachesAreNoChange) {
  const sandbox::Scratch site;
  fs::create_directory(site.path() / "__pycache__");
  const std::string before = DigestOfFiles({site.path()});
  AwaitNextTick();
  std::ofstream(site.path() / "__pycache__/ops.pyc") << 'a';
  EXPECT_EQ(DigestOfFiles({site.path()}), before);
}

TEST(Packages, AWorkerThatOutlivesAChangeDiffersFromOneStartedAfterIt) {
  const sandbox::Scratch site;
  Packages old({site.path()});
  EXPECT_EQ(old.Latest().digest, kUnreadPackages);
  EXPECT_TRUE(std::isinf(old.Latest().age_seconds));
  old.ReadAgain();
  const std::string first = old.Latest().digest;
  old.ReadAgain();
  EXPECT_EQ(old.Latest().digest, first);

  std::ofstream(site.path() / "ops.py") << 'a';
  Packages young({site.path()});
  young.ReadAgain();
  old.ReadAgain();
  EXPECT_EQ(std::set({first, old.Latest().digest, young.Latest().digest}).size(), 3);
}

}  // namespace
}  // namespace assay::worker
