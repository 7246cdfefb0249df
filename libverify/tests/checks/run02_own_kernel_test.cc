#include "fixture.h"

namespace assay::verify {
namespace {

Check WithActivity(const std::function<void(const Call&, Reply&)>& edit) {
  const Problem problem{Unary([](const Tensor& x) { return x.abs(); }), Normal({64})};
  TestKernel kernel(problem.reference, edit);
  return RunGate("RUN-02", problem, kernel);
}

TEST(OwnKernel, RejectsACallThatLeavesTheWorkToLibraries) {
  const Check check = WithActivity([](const Call&, Reply& reply) { reply.activity = Activity{}; });
  ASSERT_TRUE(FailedWith(check, Kind::kNoKernel));
  EXPECT_TRUE(IsToleranceFree(check.findings.front()));
}

TEST(OwnKernel, AcceptsItsTwinThatLaunchesOneAndReportsItsShare) {
  const Check check = WithActivity([](const Call& call, Reply& reply) {
    reply.activity = {true, call.time_kernels ? std::optional(0.25) : std::nullopt};
  });
  EXPECT_TRUE(Passed(check));
  EXPECT_EQ(check.own_time_share, 0.25);
}

TEST(OwnKernel, GivesNoShareAndNoBlameIfTimingFails) {
  const Check check = WithActivity([](const Call& call, Reply& reply) {
    reply = call.time_kernels ? Reply{.fault = Fault::kCrashed}
                              : Reply{.outputs = reply.outputs, .activity = Activity{true}};
  });
  EXPECT_TRUE(Passed(check));
  EXPECT_FALSE(check.own_time_share);
}

TEST(OwnKernel, DoesNotApplyWhereLaunchesCannotBeWatched) {
  EXPECT_EQ(WithActivity({}).status, Status::kNotApplicable);
}

}  // namespace
}  // namespace assay::verify
