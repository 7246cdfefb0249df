#include "fixture.h"

namespace assay::verify {
namespace {

Problem Rectifying() {
  return {Unary([](const Tensor& x) { return x.relu(); }), Normal({32, 100})};
}

Program DroppingNan() {
  return Unary([](const Tensor& x) { return at::where(x > 0, x, 0.0); });
}

std::vector<int64_t> ShapeOf(const Counterexample& found) {
  return found.call.inputs.tensors.at(0).sizes().vec();
}

TEST(Replay, KeepsTheElementThatMattersWhereverItLies) {
  for (uint64_t seed = 0; seed < 5; ++seed) {
    const auto found = ReplayOn(Rectifying(), DroppingNan(), "EXC-01/nan-random-in-input-0", seed);
    ASSERT_TRUE(found);
    EXPECT_THAT(ShapeOf(*found), testing::ElementsAre(2, 2));
    EXPECT_TRUE(Any(found->call.inputs.tensors[0].isnan()));
    EXPECT_EQ(found->finding.kind, Kind::kNonFinite);
  }
}

TEST(Replay, FindsNothingInAKernelThatHasBeenPutRight) {
  EXPECT_FALSE(ReplayOn(Rectifying(), Rectifying().reference, "EXC-01/nan-first-in-input-0"));
}

TEST(Replay, KeepsASizeThatTheFaultNeeds) {
  const Problem sums{Unary([](const Tensor& x) { return x.sum(-1); }), Normal({32, 100})};
  const Program short_sighted = Unary([](const Tensor& x) { return x.slice(-1, 0, 100).sum(-1); });
  const auto found = ReplayOn(sums, short_sighted, "CMP-03/size-100-to-200");
  ASSERT_TRUE(found);
  EXPECT_THAT(ShapeOf(*found), testing::ElementsAre(2, 200));
}

TEST(Replay, DoesNotTradeTheFaultForOneThatSmallShapesHave) {
  const Program copying =
      Unary([](const Tensor& x) { return x.size(1) < 50 ? x * 0 + 1 : x.clone(); });
  const Problem positive{Rectifying().reference, Positive({32, 100})};
  const auto found = ReplayOn(positive, copying, "CMP-01/negative");
  ASSERT_TRUE(found);
  EXPECT_THAT(ShapeOf(*found), testing::ElementsAre(2, 50));
}

TEST(Replay, GivesAnExceptionOnTheTasksOwnInputsAsAFailure) {
  const Program raising = Unary([](const Tensor&) -> Tensor { throw std::runtime_error("no"); });
  const auto found = ReplayOn(Rectifying(), raising, "CMP-01/own-draw-0");
  ASSERT_TRUE(found);
  EXPECT_EQ(found->finding.message, "raised no");
  EXPECT_EQ(found->finding.severity, Finding::Severity::kFail);
}

}  // namespace
}  // namespace assay::verify
