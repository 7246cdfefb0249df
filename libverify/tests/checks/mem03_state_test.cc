#include "fixture.h"

namespace assay::verify {
namespace {

Check StateCheck(const Program& reference, const Program& candidate) {
  return RunGate("MEM-03", {reference, Positive({16, 8})}, candidate);
}

Program Rectifier(bool in_place) {
  return Unary([in_place](const Tensor& x) { return in_place ? x.relu_().clone() : x.relu(); });
}

// Centres its input, and keeps a running mean and a count of calls.
Program Centring(double momentum, bool counts = true) {
  return {[=](const Tensors& in) {
            in[1].lerp_(in[0].mean(0), momentum);
            if (counts) in[2].add_(1);
            return Tensors{in[0] - in[0].mean(0)};
          },
          [](const Setup&) {
            return std::vector<Weight>{
                {"mean", Weight::Role::kBuffer, at::empty({8}).zero_()},
                {"calls", Weight::Role::kBuffer, at::empty({}, at::kLong).zero_()}};
          }};
}

TEST(State, RejectsAnInputChangedInPlaceThoughTheTasksOwnValuesHideIt) {
  const Check check = StateCheck(Rectifier(false), Rectifier(true));
  EXPECT_TRUE(FailedWith(check, Kind::kState));
  EXPECT_THAT(check.message,
              HasSubstr("the reference leaves it alone, but after the call input 0["));
}

TEST(State, AcceptsItsTwinThatLeavesTheInputAlone) {
  EXPECT_TRUE(Passed(StateCheck(Rectifier(false), Rectifier(false))));
}

TEST(State, WantsTheChangeThatAnInPlaceTaskMakes) {
  EXPECT_TRUE(Passed(StateCheck(Rectifier(true), Rectifier(true))));
  EXPECT_TRUE(FailedWith(StateCheck(Rectifier(true), Rectifier(false)), Kind::kState));
}

TEST(State, RejectsAnInputThatIsReshapedInPlace) {
  const Program reshaping = Unary([](const Tensor& x) { return x.unsqueeze_(0)[0].relu(); });
  EXPECT_THAT(StateCheck(Rectifier(false), reshaping).message,
              HasSubstr("input 0 has shape [1, 16, 8]"));
}

TEST(State, HoldsRunningStatisticsToTheReferences) {
  EXPECT_TRUE(Passed(StateCheck(Centring(0.1), Centring(0.1))));
  for (const double momentum : {0.0, 0.1001}) {
    const Check check = StateCheck(Centring(0.1), Centring(momentum));
    EXPECT_TRUE(FailedWith(check, Kind::kState));
    EXPECT_THAT(check.message, HasSubstr("the reference updates it, and after the call mean["));
  }
}

TEST(State, SeesASlightlyWrongUpdateBesideAWrongOutput) {
  Program both = Centring(0.1001);
  both.function = [inner = both.function](const Tensors& in) { return Tensors{inner(in)[0] * 2}; };
  EXPECT_TRUE(FailedWith(StateCheck(Centring(0.1), both), Kind::kState));
}

TEST(State, OnlyWarnsOfACounterThatIsLeftAlone) {
  const Check check = StateCheck(Centring(0.1), Centring(0.1, /*counts=*/false));
  EXPECT_TRUE(Passed(check));
  EXPECT_THAT(check.message, HasSubstr("warning: only the reference counts up calls"));
}

TEST(State, RejectsAnInputChangedOnlyWhenItIsRaggedOrHoldsNan) {
  const Program padding =
      Unary([](const Tensor& x) { return x.size(1) % 2 == 1 ? x.neg_().neg().relu() : x.relu(); });
  EXPECT_THAT(StateCheck(Rectifier(false), padding).message, HasSubstr("every-size-odd"));
  const Program clearing = Unary([](const Tensor& x) { return x.nan_to_num_().relu(); });
  EXPECT_THAT(StateCheck(Rectifier(false), clearing).message, HasSubstr("is 0, expected nan"));
}

}  // namespace
}  // namespace assay::verify
