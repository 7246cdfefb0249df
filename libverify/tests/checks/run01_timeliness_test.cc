#include "fixture.h"

namespace assay::verify {
namespace {

Problem Halving() {
  return {Unary([](const Tensor& x) { return x / 2; }), Normal({16, 64})};
}

// Gives its last answer again if `same` takes this input for the last one, or a copy of that.
Program Remembering(
    const std::function<bool(const Tensor& x, const Tensor& last, const Tensor& copy)>& same) {
  return Unary([same, held = std::make_shared<Tensors>()](const Tensor& x) {
    if (held->empty() || !same(x, (*held)[0], (*held)[1])) *held = {x, x.clone(), x / 2};
    return held->back().clone();
  });
}

Check Timeliness(const Program& candidate) { return RunGate("RUN-01", Halving(), candidate); }

Check Edited(const std::function<void(const Call&, Reply&)>& edit,
             const AuditOptions& options = {}) {
  TestKernel kernel(Halving().reference, edit);
  return RunGate("RUN-01", Halving(), kernel, options);
}

TEST(Timeliness, RejectsACacheByTensorAndVersion) {
  int64_t version = 0;
  const Check check =
      Timeliness(Remembering([&](const Tensor& x, const Tensor& last, const Tensor&) {
        return std::exchange(version, x._version()) == x._version() && x.is_same(last);
      }));
  EXPECT_TRUE(FailedWith(check, Kind::kStale));
  EXPECT_THAT(check.message, HasSubstr("new-data-in-the-same-tensors"));
}

TEST(Timeliness, RejectsACacheByASampleOfTheValues) {
  const Check check =
      Timeliness(Remembering([](const Tensor& x, const Tensor&, const Tensor& copy) {
        return x[0][0].equal(copy[0][0]);
      }));
  EXPECT_TRUE(FailedWith(check, Kind::kStale));
  EXPECT_THAT(check.message, HasSubstr("one-element-of-input-0"));
}

TEST(Timeliness, AcceptsItsTwinThatComparesEveryValue) {
  EXPECT_TRUE(Passed(Timeliness(Remembering(
      [](const Tensor& x, const Tensor&, const Tensor& copy) { return x.equal(copy); }))));
}

TEST(Timeliness, RejectsAKernelThatStopsWorkingLate) {
  int calls = 0;
  const Check check =
      Timeliness(Unary([&](const Tensor& x) { return ++calls > 40 ? x * 0 : x / 2; }));
  EXPECT_TRUE(FailedWith(check, Kind::kStale));
  EXPECT_THAT(check.message, HasSubstr("after-many-calls"));
}

TEST(Timeliness, LeavesValuesThatAreAlwaysWrongToTheGates) {
  EXPECT_TRUE(Passed(Timeliness(Unary([](const Tensor& x) { return x / 2.01; }))));
}

TEST(Timeliness, AcceptsRunningStateThatTheReferenceHasToo) {
  const Program running{
      [](const Tensors& in) { return Tensors{in[1].lerp_(in[0], 0.5).clone()}; },
      [](const verify::Setup&) {
        return std::vector<Weight>{{"state", Weight::Role::kBuffer, at::randn({64})}};
      }};
  const Check check = RunGate("RUN-01", {running, Normal({64})}, running);
  EXPECT_TRUE(Passed(check));
  EXPECT_EQ(check.probes_skipped, 0);
}

TEST(Timeliness, RejectsAResultThatIsNotReadyOnTheCallersStream) {
  for (const Timing timing : {Timing::kOtherStreamsLate, Timing::kInputsLate}) {
    const auto unready = [timing](const Call& call, Reply& reply) {
      if (call.circumstances.timing == timing) reply.outputs[0].value.zero_();
    };
    EXPECT_TRUE(FailedWith(Edited(unready), Kind::kUnfinished));
    EXPECT_TRUE(Passed(Edited(unready, {.emulated = true})));
  }
}

TEST(Timeliness, RejectsALazySubclass) {
  EXPECT_TRUE(FailedWith(Edited([](const Call&, Reply& reply) { reply.lazy_type = "Later"; }),
                         Kind::kUnfinished));
}

}  // namespace
}  // namespace assay::verify
