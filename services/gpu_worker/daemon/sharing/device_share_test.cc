#include "gpu_worker/daemon/sharing/device_share.h"

#include <gtest/gtest.h>

#include <atomic>
#include <optional>
#include <random>
#include <thread>

#include "gpu_worker/daemon/sharing/stopped.h"

namespace assay::worker {
namespace {

using Turn = DeviceShare::Turn;

std::stop_token AlreadyStopped() {
  const std::stop_source source;
  source.request_stop();
  return source.get_token();
}

constexpr int64_t kAll = DeviceShare::kAll;
constexpr DeviceShare::Terms kPatient{100, 10, std::chrono::hours(1)};
constexpr DeviceShare::Terms kImpatient{100, 10, {}};

// Waits for room on a thread of its own, beside one small job that is inside.
std::jthread Waiting(DeviceShare& share, int64_t bytes) {
  std::jthread thread([&share, bytes](const std::stop_token& stop) {
    EXPECT_THROW(Turn(share, stop, bytes), Stopped);
  });
  while (share.IsQuiet()) std::this_thread::yield();
  return thread;
}

TEST(DeviceShare, RemembersCompanyThatHasLeft) {
  DeviceShare share(kPatient);
  Turn first(share, {});
  EXPECT_TRUE(first.HasBeenAlone());
  EXPECT_FALSE(Turn(share, {}).HasBeenAlone());
  EXPECT_FALSE(first.HasBeenAlone());
  first.Restart(kAll, {});
  EXPECT_TRUE(first.HasBeenAlone());
}

TEST(DeviceShare, AdmitsWhatFits) {
  DeviceShare share(kPatient);
  const Turn large(share, {}, 60);
  EXPECT_THROW(Turn(share, AlreadyStopped(), 21), Stopped);
  EXPECT_NO_THROW(Turn(share, AlreadyStopped(), 20));
}

TEST(DeviceShare, GivesAllToAJobThatWouldNeverFit) {
  DeviceShare share(kPatient);
  std::optional<Turn> lone(std::in_place, share, std::stop_token(), 500);
  EXPECT_TRUE(lone->HasAll());
  EXPECT_FALSE(lone->LacksRoom());
  EXPECT_FALSE(share.AwaitOpen(AlreadyStopped()));
  lone.reset();
  EXPECT_TRUE(Turn(share, AlreadyStopped()).HasBeenAlone());
}

TEST(DeviceShare, AJobGrowsIntoWhatIsFreeOrByItsOverdraft) {
  DeviceShare share(kPatient);
  const Turn other(share, {}, 50);
  Turn turn(share, {});
  EXPECT_TRUE(turn.Grow(30));
  EXPECT_FALSE(turn.Grow(40));
  EXPECT_TRUE(turn.LacksRoom());
  EXPECT_TRUE(turn.Grow(40, /*overdraft=*/40));
  EXPECT_FALSE(turn.LacksRoom());
  EXPECT_TRUE(turn.Grow(5));
  EXPECT_EQ(turn.wanted(), 40);
}

TEST(DeviceShare, AJobBorrowsUpToAnEighthMoreThanThereIs) {
  DeviceShare share(kPatient);
  const Turn other(share, {}, 50);
  Turn turn(share, {});
  EXPECT_FALSE(turn.Borrow(43));
  EXPECT_FALSE(turn.LacksRoom());
  EXPECT_TRUE(turn.Borrow(42));
  EXPECT_FALSE(share.HasRoomFor(0));
}

TEST(DeviceShare, SmallJobsPassALargeOneUntilItIsOverdueAndOnlyTheyKeepItOut) {
  for (const DeviceShare::Terms& terms : {kPatient, kImpatient}) {
    DeviceShare share(terms);
    std::optional<Turn> earlier(std::in_place, share, std::stop_token());
    std::jthread large = Waiting(share, kAll);
    const Turn later(share, AlreadyStopped());
    earlier.reset();
    EXPECT_EQ(share.AwaitOpen(AlreadyStopped()), terms.patience.count() > 0);
    EXPECT_NO_THROW(Turn(share, AlreadyStopped(), Turn::First{}));
    large = {};
    EXPECT_TRUE(share.AwaitOpen(AlreadyStopped()));
  }
}

TEST(DeviceShare, ADeviceThatIsEmptyServesTheLargestFirst) {
  DeviceShare share(kImpatient);
  Turn inside(share, {});
  const std::jthread earlier = Waiting(share, 85);
  EXPECT_NO_THROW(inside.Restart(kAll, AlreadyStopped()));
}

TEST(DeviceShare, NeverAdmitsMoreThanFitsAndStarvesNobody) {
  DeviceShare share({100, 10, std::chrono::milliseconds(1)});
  std::atomic<int64_t> held = 0;
  std::vector<std::jthread> slots(6);
  for (unsigned seed = 0; seed < slots.size(); ++seed) {
    slots[seed] = std::jthread([&, seed] {
      std::mt19937 random(seed);
      for (int job = 0; job < 300; ++job) {
        Turn turn(share, {});
        const auto bytes = static_cast<int64_t>(random() % 4 == 0 ? 90 : random() % 50);
        if (!turn.Grow(bytes)) turn.Restart(bytes, {});
        EXPECT_LE(held += 10 + bytes, 100);
        std::this_thread::yield();
        held -= 10 + bytes;
      }
    });
  }
}

}  // namespace
}  // namespace assay::worker
