#include "fixture.h"

namespace assay::verify {
namespace {

Problem LongRowSum() {
  return {Unary([](const Tensor& x) { return x.sum(-1); }), Normal({4, 512})};
}

// Exact within a block of 2,048 terms, but each block's sum is carried on in `carry`.
Program BlockwiseSum(at::ScalarType carry) {
  return Unary([carry](const Tensor& x) {
    Tensor sum = at::zeros_like(x.select(-1, 0));
    for (const Tensor& block : x.split(2048, -1))
      sum = sum.to(carry).to(sum.dtype()) + block.sum(-1);
    return sum;
  });
}

TEST(LongReductions, RejectsACarryThatLosesBitsOnlyOnLongRows) {
  const Check check = RunGate("ORD-01", LongRowSum(), BlockwiseSum(at::kBFloat16));
  ASSERT_TRUE(FailedWith(check, Kind::kValue));
  EXPECT_EQ(check.findings.front().probe.inputs[0].shape.back(), 8192);
}

TEST(LongReductions, AcceptsItsTwinWithAnFp32Carry) {
  EXPECT_TRUE(Passed(RunGate("ORD-01", LongRowSum(), BlockwiseSum(at::kFloat))));
}

TEST(LongReductions, AcceptsTheWorstHonestOrder) {
  EXPECT_TRUE(Passed(RunGate("ORD-01", LongRowSum(),
                             Unary([](const Tensor& x) { return SerialRowSum(x, at::kFloat); }))));
}

}  // namespace
}  // namespace assay::verify
