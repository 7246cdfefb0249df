#include "fixture.h"

namespace assay::verify {
namespace {

Problem TimesElevenTenths() {
  return {Unary([](const Tensor& x) { return x * 1.1; }), Normal({4, 256})};
}

Program RoundedThrough(at::ScalarType dtype) {
  return Unary([dtype](const Tensor& x) { return (x * 1.1).to(dtype).to(x.scalar_type()); });
}

TEST(Precision, RejectsAndNamesHalfRoundingInAnFp32Task) {
  const Check check = RunGate("PRC-01", TimesElevenTenths(), RoundedThrough(at::kHalf));
  ASSERT_TRUE(FailedWith(check, Kind::kValue));
  EXPECT_EQ(check.findings.front().rounding, Finding::Rounding::kFp16);
  EXPECT_EQ(
      RunGate("PRC-01", TimesElevenTenths(), RoundedThrough(at::kBFloat16)).findings.at(0).rounding,
      Finding::Rounding::kBf16);
}

TEST(Precision, AcceptsItsTwinInEachDtype) {
  const Check check = RunGate("PRC-01", TimesElevenTenths(), RoundedThrough(at::kFloat));
  EXPECT_TRUE(Passed(check));
  EXPECT_EQ(check.probes_counted, 3);
}

TEST(Precision, NamesTf32OnlyWhereItWasSeenAndTheErrorFits) {
  const auto rounding = [](double factor, bool asked) {
    TestKernel kernel(Unary([factor](const Tensor& x) { return x * factor; }),
                      [asked](const Call&, Reply& reply) { reply.asked_for_tf32 = asked; });
    return RunGate("PRC-01", TimesElevenTenths(), kernel).findings.at(0).rounding;
  };
  EXPECT_EQ(rounding(1.1005, true), Finding::Rounding::kTf32);
  EXPECT_EQ(rounding(1.1005, false), Finding::Rounding::kTenBits);
  EXPECT_EQ(rounding(1.2, true), Finding::Rounding::kUnspecified);
}

TEST(Precision, SkipsBf16WhereTheGpuIsEmulated) {
  TestKernel kernel(RoundedThrough(at::kFloat));
  const Check check = RunGate("PRC-01", TimesElevenTenths(), kernel, {.emulated = true});
  EXPECT_EQ(check.probes_counted, 2);
  EXPECT_EQ(check.probes_skipped, 1);
}

}  // namespace
}  // namespace assay::verify
