#include "gpu_worker/daemon/sharing/pauses.h"

#include <gmock/gmock.h>

#include "gpu_worker/daemon/sharing/stopped.h"

namespace assay::worker {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// A sandbox's handle, with the test as its keeper.
struct Kept {
  explicit Kept(Pauses& pauses) {
    auto [ours, theirs] = wire::Channel::Pair();
    sandbox::ForkClient client(std::move(ours));
    handle.emplace(client, sandbox::Spec());
    lifeline = wire::Channel(std::move(theirs.Receive().descriptors.at(1)));
    pauses.Add(handle->brake());
  }

  std::vector<bool> Orders() {
    std::vector<bool> orders;
    while (lifeline.WaitReadable(wire::After(0)))
      orders.push_back(lifeline.Receive().body.at("paused"));
    return orders;
  }

  std::optional<sandbox::Sandbox> handle;
  wire::Channel lifeline;
};

TEST(Pauses, ReachEverySandboxButOnesOwnEvenIfItStartsMeanwhile) {
  Pauses pauses;
  Kept own(pauses);
  Kept other(pauses);
  std::ignore = Kept(pauses);
  Pauses::Pause pause = pauses.AllBut({own.handle->brake()}, {});
  EXPECT_TRUE(pause);
  Kept late(pauses);
  EXPECT_THAT(other.Orders(), ElementsAre(true));
  pause.reset();
  EXPECT_THAT(own.Orders(), IsEmpty());
  EXPECT_THAT(other.Orders(), ElementsAre(false));
  EXPECT_THAT(late.Orders(), ElementsAre(true, false));
  EXPECT_EQ(pauses.tally().changes, 2);
}

TEST(Pauses, ComeOneAtATime) {
  Pauses pauses;
  const std::stop_source stopped;
  stopped.request_stop();
  Pauses::Pause first = pauses.AllBut({}, {});
  EXPECT_THROW(pauses.AllBut({}, stopped.get_token()), Stopped);
  first.reset();
  EXPECT_NO_THROW(pauses.AllBut({}, stopped.get_token()));
}

}  // namespace
}  // namespace assay::worker
