#include "gpu_worker/daemon/sharing/devices.h"

#include <gmock/gmock.h>

#include <numeric>
#include <random>

namespace assay::worker {
namespace {

using testing::ElementsAre;

constexpr int64_t kGib = int64_t{1} << 30;

// An empty name is a part of the CPU.
std::vector<Device> Divided(int cores, int64_t gib, const std::vector<std::string>& cards,
                            int64_t card_gib = 80, int jobs = 0) {
  Host host{std::vector<int>(cores), cores, gib * kGib};
  std::iota(host.allowed_cores.begin(), host.allowed_cores.end(), 0);
  std::vector<Device> devices;
  devices.reserve(cards.size());
  for (const std::string& card : cards)
    devices.push_back({.card = card, .memory_bytes = card.empty() ? 0 : card_gib * kGib});
  DivideHost(host, jobs, devices);
  return devices;
}

TEST(Devices, TheScarcestResourceDecidesTheSlots) {
  EXPECT_EQ(Divided(4, 128, {"0"})[0].slots, 7);
  EXPECT_EQ(Divided(16, 32, {"0"})[0].slots, 8);
  EXPECT_EQ(Divided(16, 128, {"0"}, 16)[0].slots, 5);
  EXPECT_EQ(Divided(4, 128, {""})[0].slots, 4);
  EXPECT_EQ(Divided(16, 9, {""})[0].slots, 2);
}

TEST(Devices, ThereIsAlwaysOneSlotAndNeverOver28) {
  EXPECT_EQ(Divided(1, 1, {"0", "1"}, 1)[1].slots, 1);
  EXPECT_EQ(Divided(256, 2048, {"0"}, 141)[0].slots, 28);
}

TEST(Devices, CardsShareTheHostButNotTheirMemory) {
  const std::vector<Device> devices = Divided(16, 1024, {"0", "1", "2", "3"});
  EXPECT_EQ(devices[3].slots, 7);
  EXPECT_THAT(devices[3].cores, ElementsAre(12, 13, 14, 15));
  EXPECT_NE(devices[2].share, devices[3].share);
  EXPECT_EQ(devices[3].share->bytes(), 80 * kGib);
}

TEST(Devices, ACardThatIsNamedTwiceHasItsMemoryOnce) {
  const std::vector<Device> devices = Divided(64, 1024, {"0", "0"});
  EXPECT_EQ(devices[0].share, devices[1].share);
  EXPECT_EQ(devices[0].slots + devices[1].slots, Divided(64, 1024, {"0"})[0].slots);
}

TEST(Devices, PartsOfTheCpuDivideItsMemory) {
  const std::vector<Device> devices = Divided(8, 64, {"", ""});
  EXPECT_NE(devices[0].share, devices[1].share);
  EXPECT_EQ(devices[1].share->bytes(), 32 * kGib);
}

TEST(Devices, EveryCoreIsUsedAndEverySlotCanBeFilled) {
  std::mt19937 random(1);
  for (int round = 0; round < 100; ++round) {
    const auto cores = static_cast<int>(1 + random() % 40);
    const auto count = static_cast<int>(2 + random() % 8);
    const auto jobs = static_cast<int>(random() % 60);
    std::vector<int> users(cores);
    for (const Device& device : Divided(cores, 16, std::vector<std::string>(count), 0, jobs)) {
      ASSERT_FALSE(device.cores.empty());
      for (const int core : device.cores) ++users.at(core);
      std::list<DeviceShare::Turn> turns;
      for (int slot = 0; slot < device.slots; ++slot)
        turns.emplace_back(*device.share, std::stop_token());
    }
    EXPECT_GE(std::ranges::min(users), 1);
    EXPECT_TRUE(cores < count || std::ranges::max(users) == 1);
  }
}

}  // namespace
}  // namespace assay::worker
