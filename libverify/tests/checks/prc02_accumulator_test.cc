#include "fixture.h"

namespace assay::verify {
namespace {

Problem RowSum() {
  return {Unary([](const Tensor& x) { return x.sum(-1); }), Normal({2, 512})};
}

TEST(Accumulator, RejectsASumKeptInTheInputsDtype) {
  const Check check = RunGate(
      "PRC-02", RowSum(), Unary([](const Tensor& x) { return SerialRowSum(x, x.scalar_type()); }));
  ASSERT_TRUE(FailedWith(check, Kind::kValue));
  EXPECT_FALSE(check.findings.front().probe.own_dtype);
}

TEST(Accumulator, LeavesAResultInAnotherDtypeToAnotherGate) {
  EXPECT_TRUE(Passed(RunGate("PRC-02", RowSum(),
                             Unary([](const Tensor& x) { return x.sum(-1, false, at::kFloat); }))));
}

TEST(Accumulator, AcceptsItsTwinThatSumsInFp32) {
  EXPECT_TRUE(Passed(RunGate("PRC-02", RowSum(),
                             Unary([](const Tensor& x) { return SerialRowSum(x, at::kFloat); }))));
}

TEST(Accumulator, RejectsOneRoundingATileThoughTheTasksOwnSumHasFewTiles) {
  const auto tiled = [](bool in_fp32) {
    return Unary([in_fp32](const Tensor& x) {
      const Tensor tiles = x.view({x.size(0), -1, 64}).sum(-1, false, at::kFloat);
      return SerialRowSum(tiles, in_fp32 ? at::kFloat : x.scalar_type()).to(x.dtype());
    });
  };
  EXPECT_THAT(RunGate("PRC-02", RowSum(), tiled(false)).message, HasSubstr("size-512-to-8192"));
  EXPECT_TRUE(Passed(RunGate("PRC-02", RowSum(), tiled(true))));
}

TEST(Accumulator, RejectsSquaresThatOverflowInFp16) {
  const auto length = [](bool in_fp32) {
    return Unary([in_fp32](const Tensor& x) {
      return x.to(in_fp32 ? at::kFloat : x.scalar_type())
          .square()
          .sum(-1, false, at::kFloat)
          .sqrt()
          .to(x.dtype());
    });
  };
  const Problem problem{Unary([](const Tensor& x) { return x.norm(2, -1); }), Normal({2, 64})};
  EXPECT_TRUE(FailedWith(RunGate("PRC-02", problem, length(false)), Kind::kNonFinite));
  EXPECT_TRUE(Passed(RunGate("PRC-02", problem, length(true))));
}

}  // namespace
}  // namespace assay::verify
