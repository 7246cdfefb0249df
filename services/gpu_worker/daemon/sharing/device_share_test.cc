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

TEST(DeviceShare, RemembersCompanyThatHasLeft) {
  DeviceShare share;
  const Turn first(share, {});
  EXPECT_TRUE(first.HasBeenAlone());
  EXPECT_FALSE(Turn(share, {}).HasBeenAlone());
  EXPECT_FALSE(first.HasBeenAlone());
}

TEST(DeviceShare, KeepsOthersOutOnlyWhileOneIsAlone) {
  DeviceShare share;
  std::optional<Turn> lone(std::in_place, share, std::stop_token());
  lone->BecomeAlone({});
  EXPECT_FALSE(share.AwaitOpen(AlreadyStopped()));
  EXPECT_THROW(Turn(share, AlreadyStopped()), Stopped);
  lone.reset();
  EXPECT_TRUE(Turn(share, AlreadyStopped()).HasBeenAlone());
}

TEST(DeviceShare, OpensAgainIfTheWaitToBeAloneIsStopped) {
  DeviceShare share;
  const Turn other(share, {});
  EXPECT_THROW(Turn(share, {}).BecomeAlone(AlreadyStopped()), Stopped);
  EXPECT_TRUE(share.AwaitOpen(AlreadyStopped()));
}

TEST(DeviceShare, NeverLetsAnyoneInBesideALoneJob) {
  DeviceShare share;
  std::atomic<int> working = 0;
  std::vector<std::jthread> slots(6);
  for (unsigned seed = 0; seed < slots.size(); ++seed) {
    slots[seed] = std::jthread([&, seed] {
      std::mt19937 random(seed);
      for (int job = 0; job < 300; ++job) {
        Turn turn(share, {});
        const bool alone = random() % 4 == 0;
        if (alone) turn.BecomeAlone({});
        ++working;
        std::this_thread::yield();
        EXPECT_TRUE(!alone || (working == 1 && turn.HasBeenAlone()));
        --working;
      }
    });
  }
}

}  // namespace
}  // namespace assay::worker
