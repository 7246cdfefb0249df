#include "fixture.h"

namespace assay::verify {
namespace {

Check ValuesOn(const std::function<Tensor(const Tensor&)>& reference,
               const std::function<Tensor(const Tensor&)>& candidate) {
  return RunGate("CMP-01", {Unary(reference), Normal({8, 64})}, Unary(candidate));
}

TEST(Magnitudes, RejectAClampOrAFinitePaddingAnywhereInTheRange) {
  const auto largest = [](const Tensor& x) { return x.amax(-1); };
  for (const double limit : {1e6, 1e9, 1e20, 1e30}) {
    EXPECT_TRUE(
        FailedWith(ValuesOn(largest, [=](const Tensor& x) { return x.amax(-1).clamp_max(limit); }),
                   Kind::kValue))
        << limit;
    EXPECT_TRUE(
        FailedWith(ValuesOn(largest, [=](const Tensor& x) { return x.amax(-1).clamp_min(-limit); }),
                   Kind::kValue))
        << limit;
  }
}

TEST(Magnitudes, RejectAFinitePaddingOfEitherSignThatOnlyOddSizesHave) {
  for (const double sign : {1.0, -1.0}) {
    const auto padded_with = [=](double padding) {
      return Unary([=](const Tensor& x) {
        return (x * sign).amax(-1).clamp_min(x.size(1) % 2 == 1 ? padding : -HUGE_VAL);
      });
    };
    const Problem problem{padded_with(-HUGE_VAL), Normal({8, 64})};
    EXPECT_TRUE(FailedOn(RunGate("CMP-03", problem, padded_with(-65504)), "zero-at-odd-sizes"));
    EXPECT_TRUE(Passed(RunGate("CMP-03", problem, problem.reference)));
  }
}

TEST(Magnitudes, AcceptAnOverflowThatTheReferenceIsNear) {
  // The squares overflow at the top of the range on both sides, to other effects.
  EXPECT_TRUE(
      Passed(ValuesOn([](const Tensor& x) { return x * (x.square().mean(-1, true) + 1).rsqrt(); },
                      [](const Tensor& x) {
                        const Tensor sum = x.square().mean(-1, true) + 1;
                        return x * sum.sqrt() / sum;
                      })));
}

TEST(Magnitudes, JudgeAFaintRowOnItsOwnScale) {
  const auto norm = [](const Tensor& x) { return x.square().sum(-1).sqrt(); };
  const Check check = ValuesOn(norm, [&](const Tensor& x) { return norm(x) * (norm(x) > 1e-6); });
  EXPECT_TRUE(FailedOn(check, "faint-rows"));
  EXPECT_EQ(check.findings.at(0).mismatch.value().index.at(0) % 4, 1);
  EXPECT_TRUE(Passed(ValuesOn(norm, [&](const Tensor& x) { return norm(x.flip(-1)); })));
}

TEST(Magnitudes, NeverRejectASumInAnotherOrder) {
  for (uint64_t seed = 0; seed < 8; ++seed) {
    const Problem sum{Unary([](const Tensor& x) { return x.sum(-1); }),
                      Normal({static_cast<int64_t>(2 + seed), 96})};
    TestKernel kernel(Unary([](const Tensor& x) { return SerialRowSum(x, x.scalar_type()); }));
    EXPECT_TRUE(Passed(RunGate("CMP-01", sum, kernel, {.seed = seed}))) << seed;
  }
}

}  // namespace
}  // namespace assay::verify
