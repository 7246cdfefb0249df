#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "gdn_check/gdn_check.h"
#include "metrics/test_samples.h"

namespace assay::gdn_check {
namespace {

constexpr double kDay = 86400;

v1::Verdict FailingTheOracle(double error = 0.5) {
  v1::Verdict verdict;
  verdict.mutable_gdn()->set_fp16_error(error);
  verdict.mutable_halt()->set_outcome(v1::OUTCOME_FAIL);
  verdict.mutable_halt()->set_message("too far");
  return verdict;
}

class DeviceWatchTest : public testing::Test {
 protected:
  std::unique_ptr<worker::SelfCheck> On(const std::string& back_end,
                                        std::optional<double> hours = {}) {
    worker::SelfCheck::Subject subject{"B200", {}, registry_, {{"device", "1"}}};
    if (!back_end.empty()) subject.features[kFeature] = back_end;
    return WatchDevice(subject, hours);
  }

  metrics::Registry registry_;
  const std::unique_ptr<worker::SelfCheck> watch_ = On("sm_100a");
  const v1::Job kda_ = watch_->NewRound().at(4);
};

TEST_F(DeviceWatchTest, OnlyBlackwellChecksUnasked) {
  EXPECT_EQ(On("sm_100a")->SecondsBetweenRounds(), kDay);
  EXPECT_EQ(On("sm_100f")->SecondsBetweenRounds(), kDay);
  EXPECT_EQ(On("sm_90a")->SecondsBetweenRounds(), 0);
  EXPECT_EQ(On("sm_90a", 48)->SecondsBetweenRounds(), 2 * kDay);
  EXPECT_EQ(On("sm_100a", 0)->SecondsBetweenRounds(), 0);
  EXPECT_EQ(On("", 1)->SecondsBetweenRounds(), 0);
}

TEST_F(DeviceWatchTest, KeepsTheLatestOfEachMemberAndExportsItWithoutItsReason) {
  for (const double error : {0.25, 0.5}) {
    v1::Verdict verdict = FailingTheOracle(error);
    watch_->Note(kda_, verdict);
    EXPECT_EQ(verdict.gdn().back_end(), "sm_100a");
  }
  v1::Device device;
  watch_->AddTo(device);
  EXPECT_EQ(DescribeResults(device), "      GDN on sm_100a: kda fail\n");
  EXPECT_EQ(device.gdn_results().at(0).fp16_error(), 0.5);
  const auto samples = metrics::SamplesOf(registry_.AsText());
  const std::string start = R"({back_end="sm_100a",device="1",)";
  EXPECT_EQ(samples.at("assay_worker_gdn_devices" + start + R"(member="kda",outcome="fail"})"), 1);
  EXPECT_EQ(samples.at("assay_worker_gdn_oracle_error" + start + R"(dtype="fp16",member="kda"})"),
            0.5);
  EXPECT_THAT(registry_.AsText(), testing::Not(testing::HasSubstr("too far")));
}

TEST_F(DeviceWatchTest, ABuildWithoutTheKernelsDoesNotFailThem) {
  v1::Verdict verdict = FailingTheOracle();
  On("")->Note(kda_, verdict);
  EXPECT_EQ(verdict.gdn().outcome(), v1::OUTCOME_ERROR);
  EXPECT_THAT(verdict.halt().message(), testing::HasSubstr("no GDN kernels for B200"));
}

TEST_F(DeviceWatchTest, TakesNoWordOfOtherCode) {
  std::vector others(5, kda_);
  others[0].mutable_pair()->set_candidate("ModelNew = None");
  others[1].mutable_pair()->set_contract("{}");
  *others[2].mutable_pair() = GdnPair("no member");
  others[3].mutable_settings()->clear_gdn_check();
  others[4].mutable_settings()->set_contract_only(true);
  for (const v1::Job& job : others) {
    v1::Verdict verdict = FailingTheOracle();
    watch_->Note(job, verdict);
    EXPECT_FALSE(verdict.has_gdn());
  }
  v1::Device device;
  watch_->AddTo(device);
  EXPECT_TRUE(device.gdn_results().empty());
}

}  // namespace
}  // namespace assay::gdn_check
