#include "gpu_worker/judge/remote/hush.h"

#include <gtest/gtest.h>

namespace assay::runner {
namespace {

// A card whose other jobs leave a kernel running through their first pauses.
struct SharedCard : CandidateLauncher {
  wire::Descriptor Start(wire::CandidateMode /*mode*/) override { return {}; }
  sandbox::Ending End(double /*grace_seconds*/) override { return {}; }
  wire::Standing AskStanding() override { return {.alone = alone}; }
  void PauseOthers(bool /*to_measure*/) override {
    paused = true;
    ++pauses;
  }
  bool ResumeOthers(bool /*in_vain*/) override { return std::exchange(paused, false); }

  Hush::Sounding Sounding() {
    return [this] { return pauses <= busy_pauses ? 2e-3 : 2e-5; };
  }

  bool alone = false;
  bool paused = false;
  int pauses = 0;
  int busy_pauses = 0;
};

TEST(Hush, BeginsOnceTheCardIsIdle) {
  SharedCard card;
  card.busy_pauses = 1;
  Hush hush(card, card.Sounding());
  EXPECT_EQ(card.pauses, 2);
  EXPECT_TRUE(card.paused);
  hush.End();
  EXPECT_FALSE(card.paused);
}

TEST(Hush, DisownsARoundAfterWhichTheCardIsBusy) {
  SharedCard card;
  Hush hush(card, card.Sounding());
  card.busy_pauses = 1;
  EXPECT_THROW(hush.End(), std::runtime_error);
  EXPECT_FALSE(card.paused);
}

TEST(Hush, DisownsARoundThatOutlastedThePause) {
  SharedCard card;
  Hush hush(card, card.Sounding());
  card.paused = false;
  EXPECT_THROW(hush.End(), std::runtime_error);
}

TEST(Hush, DoesNotTryACardThatNobodyShares) {
  SharedCard card;
  card.alone = true;
  card.busy_pauses = 100;
  Hush(card, card.Sounding()).End();
  EXPECT_EQ(card.pauses, 1);
}

TEST(Hush, ResumesTheOthersIfTheRoundFails) {
  SharedCard card;
  std::ignore = Hush(card, card.Sounding());
  EXPECT_FALSE(card.paused);
}

}  // namespace
}  // namespace assay::runner
