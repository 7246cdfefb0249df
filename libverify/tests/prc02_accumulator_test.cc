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

}  // namespace
}  // namespace assay::verify
