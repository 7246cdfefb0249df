#include "gpu_worker/daemon/device_health.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <future>

namespace assay::worker {
namespace {

v1::Verdict Finding(v1::Finding::Kind kind) {
  v1::Verdict verdict;
  verdict.add_checks()->add_findings()->set_kind(kind);
  return verdict;
}

class DeviceHealthTest : public testing::Test {
 protected:
  double now_ = 0;
  int tests_ = 0;
  std::string fault_;
  DeviceHealth health_{[this] {
                         ++tests_;
                         return fault_;
                       },
                       [this] { return now_; }, ""};
};

TEST_F(DeviceHealthTest, ACrashOnAFailingDeviceIsOurErrorAndOnASoundOneStands) {
  v1::Verdict crash = Finding(v1::Finding::KIND_CRASH);
  health_.Vouch(crash);
  EXPECT_EQ(tests_, 1);
  EXPECT_FALSE(crash.has_halt());

  fault_ = "it cannot add";
  health_.Vouch(crash);
  EXPECT_EQ(crash.halt().outcome(), v1::OUTCOME_ERROR);
  EXPECT_THAT(crash.halt().message(), testing::HasSubstr("it cannot add"));
  EXPECT_TRUE(crash.checks().empty());
  EXPECT_FALSE(health_.IsInService());
}

TEST_F(DeviceHealthTest, AWrongValueCostsATestOnlyIfTheLastIsAMinuteOld) {
  v1::Verdict wrong = Finding(v1::Finding::KIND_VALUE);
  fault_ = "it cannot add";
  now_ = 59;
  health_.Vouch(wrong);
  EXPECT_EQ(tests_, 0);
  now_ = 60;
  health_.Vouch(wrong);
  EXPECT_EQ(wrong.halt().outcome(), v1::OUTCOME_ERROR);
}

TEST_F(DeviceHealthTest, ADeviceComesBackWhenItPassesAgain) {
  fault_ = "gone";
  now_ = 600;
  EXPECT_FALSE(health_.IsInService());
  fault_.clear();
  now_ = 609;
  EXPECT_FALSE(health_.IsInService());
  now_ = 610;
  EXPECT_TRUE(health_.IsInService());
  EXPECT_EQ(health_.trouble(), "");
}

TEST(DeviceHealth, JobsAreTakenDuringATestUntilItHasFailed) {
  std::promise<void> begun;
  std::promise<std::string> result;
  DeviceHealth health(
      [&] {
        begun.set_value();
        return result.get_future().get();
      },
      [] { return 0.0; }, "");
  v1::Verdict crash = Finding(v1::Finding::KIND_CRASH);
  auto vouched = std::async(std::launch::async, [&] { health.Vouch(crash); });
  begun.get_future().wait();

  auto answer = std::async(std::launch::async, [&] { return health.IsInService(); });
  EXPECT_EQ(answer.wait_for(std::chrono::seconds(30)), std::future_status::ready);
  result.set_value("it cannot add");
  vouched.get();
  EXPECT_TRUE(answer.get());
  EXPECT_FALSE(health.IsInService());
}

}  // namespace
}  // namespace assay::worker
