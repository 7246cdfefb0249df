#include "gpu_worker/daemon/gdn_watch.h"

#include <gtest/gtest.h>

namespace assay::worker {
namespace {

constexpr double kDay = 86400;

v1::Verdict FailingTheOracle() {
  v1::Verdict verdict;
  verdict.mutable_gdn()->set_fp16_error(0.5);
  verdict.mutable_halt()->set_outcome(v1::OUTCOME_FAIL);
  verdict.mutable_halt()->set_message("too far");
  return verdict;
}

TEST(GdnWatch, OnlyBlackwellChecksUnasked) {
  EXPECT_EQ(SecondsBetweenGdnChecks({}, "sm_100a"), kDay);
  EXPECT_EQ(SecondsBetweenGdnChecks({}, "sm_100f"), kDay);
  EXPECT_EQ(SecondsBetweenGdnChecks({}, "sm_90a"), 0);
  EXPECT_EQ(SecondsBetweenGdnChecks({.gdn_check_hours = 48}, "sm_90a"), 2 * kDay);
  EXPECT_EQ(SecondsBetweenGdnChecks({.gdn_check_hours = 0}, "sm_100a"), 0);
  EXPECT_EQ(SecondsBetweenGdnChecks({.gdn_check_hours = 1}, ""), 0);
  EXPECT_EQ(SecondsBetweenGdnChecks({.is_private = true}, "sm_100a"), 0);
}

TEST(GdnWatch, KeepsTheLatestOfEachMember) {
  GdnWatch watch("sm_100a");
  for (const double now : {1, 2}) {
    v1::Verdict verdict = FailingTheOracle();
    watch.Note(OwnGdnJob("kda", false), verdict, now);
    EXPECT_EQ(verdict.gdn().back_end(), "sm_100a");
  }
  v1::Device device;
  watch.AddTo(device);
  ASSERT_EQ(device.gdn_results_size(), 1);
  const v1::GdnResult& result = device.gdn_results(0);
  EXPECT_EQ(result.member(), "kda");
  EXPECT_EQ(result.outcome(), v1::OUTCOME_FAIL);
  EXPECT_EQ(result.fp16_error(), 0.5);
  EXPECT_EQ(result.finished_at(), 2);
}

TEST(GdnWatch, TakesNoWordOfOtherCode) {
  v1::Job own_code = OwnGdnJob("kda", false);
  own_code.mutable_pair()->set_candidate("ModelNew = None");
  v1::Job ordinary = OwnGdnJob("kda", false);
  ordinary.mutable_settings()->clear_gdn_check();
  GdnWatch watch("sm_100a");
  for (const v1::Job& job : {own_code, ordinary, OwnGdnJob("no member", false)}) {
    v1::Verdict verdict = FailingTheOracle();
    watch.Note(job, verdict, 1);
    EXPECT_FALSE(verdict.has_gdn());
  }
  v1::Device device;
  watch.AddTo(device);
  EXPECT_TRUE(device.gdn_results().empty());
}

}  // namespace
}  // namespace assay::worker
