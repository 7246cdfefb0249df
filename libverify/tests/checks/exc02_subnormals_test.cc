#include "fixture.h"

namespace assay::verify {
namespace {

Problem TimesTwo() {
  return {Unary([](const Tensor& x) { return x * 2; }), Normal({4, 64})};
}

Program ZeroBelow(double threshold) {
  return Unary([threshold](const Tensor& x) { return at::where(x.abs() < threshold, 0.0, x * 2); });
}

TEST(Subnormals, RejectsAKernelThatFlushesThem) {
  EXPECT_TRUE(
      FailedWith(RunGate("EXC-02", TimesTwo(), ZeroBelow(FormatOf(at::kFloat).smallest_normal)),
                 Kind::kValue));
}

TEST(Subnormals, AcceptsItsTwinThatKeepsThem) {
  EXPECT_TRUE(Passed(RunGate("EXC-02", TimesTwo(), ZeroBelow(0))));
}

}  // namespace
}  // namespace assay::verify
