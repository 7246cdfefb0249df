#include "gpu_worker/daemon/job/neighbours.h"

#include <gtest/gtest.h>

namespace assay::worker {
namespace {

struct Neighbour {
  explicit Neighbour(DeviceShare& share)
      : turn(share, {}), dealings(share, turn, stop.get_token()) {}

  std::stop_source stop;
  DeviceShare::Turn turn;
  Neighbours dealings;
};

TEST(Neighbours, EachPauseEndsSoThatTheNextCanBegin) {
  DeviceShare share({.bytes = 100, .bytes_a_job = 1});
  Neighbour one(share);
  Neighbour other(share);
  // A wait for its turn would then throw.
  one.stop.request_stop();
  other.stop.request_stop();
  for (Neighbour* job : {&one, &one, &other, &one}) {
    const int64_t before = job->dealings.Standing().pauses;
    job->dealings.Pause({}, /*to_measure=*/true);
    EXPECT_TRUE(job->dealings.Resume());
    EXPECT_EQ(job->dealings.Standing().pauses, before + 2);
  }
  EXPECT_FALSE(one.dealings.Resume());
}

TEST(Neighbours, CountOnlyTheLongCallsOfOthersThatLast) {
  DeviceShare share({.bytes = 100, .bytes_a_job = 1});
  Neighbour one(share);
  std::optional<Neighbour> other(share);
  one.dealings.SetInLongCall(true);
  EXPECT_EQ(one.dealings.Standing().long_calls, 0);
  other->dealings.SetInLongCall(true);
  other->dealings.SetInLongCall(true);
  EXPECT_EQ(one.dealings.Standing().long_calls, 1);
  one.dealings.SetInLongCall(false);
  EXPECT_EQ(other->dealings.Standing().long_calls, 0);
  other.reset();
  EXPECT_EQ(one.dealings.Standing().long_calls, 0);
}

}  // namespace
}  // namespace assay::worker
