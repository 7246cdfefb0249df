#include "gpu_worker/sandbox/host/host.h"

#include <gtest/gtest.h>

#include <fstream>
#include <map>

#include "gpu_worker/sandbox/host/scratch.h"

namespace assay::sandbox {
namespace {

constexpr int64_t kNoLimit = GroupLimits().cores;

std::pair<int64_t, int64_t> BytesAndCores(const std::string& groups,
                                          const std::map<std::string, std::string>& files) {
  const Scratch root;
  const auto write = [&](const std::string& name, const std::string& text) {
    std::filesystem::create_directories((root.path() / name).parent_path());
    std::ofstream(root.path() / name) << text << '\n';
  };
  write("proc/self/cgroup", groups);
  for (const auto& [name, text] : files) write("sys/fs/cgroup/" + name, text);
  const GroupLimits limits = ReadGroupLimits(root.path());
  return {limits.memory_bytes, limits.cores};
}

TEST(ControlGroupTest, TheLowestLimitOnTheWayToTheRootHolds) {
  EXPECT_EQ(BytesAndCores("0::/pods/one:x", {{"pods/memory.max", "8000"},
                                             {"pods/cpu.max", "max 100000"},
                                             {"pods/one:x/memory.max", "9000"},
                                             {"pods/one:x/cpu.max", "250000 100000"},
                                             {"pods/two/memory.max", "1000"}}),
            std::pair(8000L, 3L));
}

TEST(ControlGroupTest, AContainerOfVersionOneHasItsGroupAtEachMount) {
  EXPECT_EQ(BytesAndCores("5:memory:/docker/a\n4:cpu,cpuacct:/docker/a\n1:name=systemd:/\n0::/",
                          {{"memory/memory.limit_in_bytes", "4000"},
                           {"cpu,cpuacct/cpu.cfs_quota_us", "200000"},
                           {"cpu,cpuacct/cpu.cfs_period_us", "100000"}}),
            std::pair(4000L, 2L));
}

TEST(ControlGroupTest, AnAbsentLimitIsNone) {
  const std::pair none(kNoLimit, kNoLimit);
  EXPECT_EQ(BytesAndCores("", {}), none);
  EXPECT_EQ(BytesAndCores("0::/", {{"memory.max", "max"}, {"cpu.max", "max 100000"}}), none);
  EXPECT_EQ(BytesAndCores("2:cpu:/",
                          {{"cpu/cpu.cfs_quota_us", "-1"}, {"cpu/cpu.cfs_period_us", "100000"}}),
            none);
}

}  // namespace
}  // namespace assay::sandbox
