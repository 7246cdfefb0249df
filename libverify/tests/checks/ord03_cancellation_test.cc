#include "fixture.h"

namespace assay::verify {
namespace {

Problem Variance() {
  return {Unary([](const Tensor& x) { return x.var(-1, /*unbiased=*/false); }), Normal({8, 200})};
}

TEST(Cancellation, RejectsAOnePassVariance) {
  const Program one_pass =
      Unary([](const Tensor& x) { return x.square().mean(-1) - x.mean(-1).square(); });
  EXPECT_TRUE(FailedWith(RunGate("ORD-03", Variance(), one_pass), Kind::kValue));
}

TEST(Cancellation, AcceptsItsTwoPassTwin) {
  const Program two_pass =
      Unary([](const Tensor& x) { return (x - x.mean(-1, true)).square().mean(-1); });
  EXPECT_TRUE(Passed(RunGate("ORD-03", Variance(), two_pass)));
}

}  // namespace
}  // namespace assay::verify
