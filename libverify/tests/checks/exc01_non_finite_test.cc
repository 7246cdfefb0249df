#include "fixture.h"

namespace assay::verify {
namespace {

Problem Relu() {
  return {Unary([](const Tensor& x) { return x.relu(); }), Normal({4, 64})};
}

TEST(NonFinite, RejectsAReluThatDropsNan) {
  const Check check =
      RunGate("EXC-01", Relu(), Unary([](const Tensor& x) { return at::where(x > 0, x, 0.0); }));
  ASSERT_TRUE(FailedWith(check, Kind::kNonFinite));
  EXPECT_EQ(check.message, "nan-first-in-input-0: output[0, 0] is 0, expected nan");
  EXPECT_TRUE(IsToleranceFree(check.findings.front()));
  EXPECT_FALSE(check.findings.front().probe.finite);
}

TEST(NonFinite, AcceptsItsTwinThatKeepsNan) {
  EXPECT_TRUE(Passed(
      RunGate("EXC-01", Relu(), Unary([](const Tensor& x) { return at::where(x < 0, 0.0, x); }))));
}

TEST(NonFinite, InjectsIntoEveryInput) {
  const Problem sum{{[](const Tensors& in) { return Tensors{in[0] + in[1]}; }}, [] {
                      return Tensors{at::randn({64}), at::randn({64})};
                    }};
  const Program cleans_second{
      [](const Tensors& in) { return Tensors{in[0] + in[1].nan_to_num()}; }};
  const Check check = RunGate("EXC-01", sum, cleans_second);
  EXPECT_TRUE(FailedWith(check, Kind::kNonFinite));
  EXPECT_THAT(check.message, HasSubstr("in-input-1"));
}

TEST(NonFinite, LetsAnInfinityMeetAProductThatHasUnderflowed) {
  const auto product = [](bool in_own_dtype) {
    return Unary([=](const Tensor& x) {
      Tensor result =
          at::full_like(x.select(-1, 0), 1, in_own_dtype ? x.scalar_type() : at::kDouble);
      for (const Tensor& column : x.unbind(-1)) result *= column;
      return result.to(x.scalar_type());
    });
  };
  // Scaled so that the task's own results underflow, but those of larger inputs do not.
  const Problem problem{product(false), [] { return Tensors{(at::rand({4, 16}) + 1) / 4096}; }};
  EXPECT_TRUE(Passed(RunGate("EXC-01", problem, product(true))));
}

TEST(NonFinite, AcceptsAScanInPiecesWhoseProductsReachZeroEvenInFp64) {
  const Problem problem{Unary([](const Tensor& x) { return x.cumprod(-1); }), Normal({4, 4000})};
  const Program in_halves = Unary([](const Tensor& x) {
    Tensor products = x.cumprod(-1);
    const Tensor second = x.slice(-1, 2000).cumprod(-1) * products.narrow(-1, 1999, 1);
    products.slice(-1, 2000).copy_(second);
    return products;
  });
  EXPECT_TRUE(Passed(RunGate("EXC-01", problem, in_halves)));
}

TEST(NonFinite, LeavesValuesThatAreAlwaysWrongToAnotherGate) {
  EXPECT_TRUE(
      Passed(RunGate("EXC-01", Relu(), Unary([](const Tensor& x) { return x.relu() * 2; }))));
}

TEST(NonFinite, DoesNotAskWhatNanBecomesInANarrowInteger) {
  const Problem quantising{Unary([](const Tensor& x) { return x.clamp(-9, 9).to(at::kChar); }),
                           Normal({4, 64})};
  const Program dropping =
      Unary([](const Tensor& x) { return x.nan_to_num(-9).clamp(-9, 9).to(at::kChar); });
  EXPECT_EQ(RunGate("EXC-01", quantising, dropping).status, Status::kNotApplicable);
}

TEST(NonFinite, RejectsAnOnlineSoftmaxThatCannotStartWithAMaskedBlock) {
  const auto online = [](bool guarded) {
    return Unary([=](const Tensor& x) {
      const Tensor first = x.slice(1, 0, 16).amax(-1, true);
      const Tensor base = guarded ? first.masked_fill(first == -HUGE_VAL, 0) : first;
      return x.softmax(-1) + (x.slice(1, 0, 16) - base).exp().sum(-1, true) * 0;
    });
  };
  const Problem softmax{Unary([](const Tensor& x) { return x.softmax(-1); }), Normal({4, 64})};
  EXPECT_TRUE(FailedOn(RunGate("EXC-01", softmax, online(false)), "leading-minus-inf"));
  EXPECT_TRUE(Passed(RunGate("EXC-01", softmax, online(true))));
}

}  // namespace
}  // namespace assay::verify
