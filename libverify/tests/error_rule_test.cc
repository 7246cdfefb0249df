#include "fixture.h"

#include "compare/error_rule.h"

namespace assay::verify {
namespace {

Comparison CompareTo(const Tensor& truth, const Tensor& reference, const Tensor& got) {
  const Expectation expectation{.reference = {.outputs = {{reference}}}, .truth = {truth}};
  return Compare({}, expectation, {.outputs = {{got}}}, {1.0}, Aspect::kEverything);
}

TEST(ErrorRule, LocatesAndGradesAnInjectedErrorAtAnyScale) {
  const double epsilon = FormatOf(at::kFloat).epsilon;
  for (uint64_t seed = 0; seed < 100; ++seed) {
    Randomness random(seed, at::kCPU);
    const auto pick = [&](int64_t bound) { return random.Indices({}, bound).item<int64_t>(); };
    const double scale = std::exp2(static_cast<double>(pick(120) - 60));
    const Tensor truth = random.Normal({1 + pick(9), 1 + pick(40)}) * scale;
    const std::vector<int64_t> place{pick(truth.size(0)), pick(truth.size(1))};
    const auto off_by = [&](double yardsticks) {
      const Tensor got = truth.clone();
      got[place[0]][place[1]] += yardsticks * epsilon * Scale(truth);
      return CompareTo(truth, truth.to(at::kFloat), got.to(at::kFloat));
    };
    SCOPED_TRACE(seed);
    EXPECT_TRUE(off_by(31).counts);
    EXPECT_FALSE(off_by(31).finding);
    EXPECT_EQ(off_by(33).finding.value().severity, Finding::Severity::kInconclusive);
    EXPECT_EQ(off_by(255).finding.value().severity, Finding::Severity::kInconclusive);
    const Finding failure = off_by(257).finding.value();
    EXPECT_EQ(failure.severity, Finding::Severity::kFail);
    EXPECT_EQ(failure.mismatch.value().index, place);
    EXPECT_EQ(failure.mismatch.value().wrong_elements, 1);
  }
}

TEST(ErrorRule, SaysWhereWrongElementsCluster) {
  const Tensor truth = at::empty({6, 10}).fill_(1);
  const Tensor got = truth.clone();
  got.slice(0, 2, 4).select(1, 9).zero_();
  EXPECT_THAT(CompareTo(truth, truth, got).finding.value().message,
              testing::EndsWith("2 of 60 elements differ, within [2..3, 9]"));
}

TEST(ErrorRule, DoesNotCountAProbeWhoseAllowanceNearsItsScale) {
  const Tensor truth = at::empty({10}).fill_(1);
  const Comparison comparison = CompareTo(truth, truth * 1.1, truth * 1000);
  EXPECT_FALSE(comparison.counts);
  EXPECT_FALSE(comparison.finding);
}

TEST(ErrorRule, DoesNotPutAnErrorAsLargeAsTheOutputDownToRounding) {
  const Tensor truth = at::empty({10}).fill_(1);
  const auto rounding = [&](double got) {
    return CompareTo(truth, truth * 1.0001, truth * got).finding.value().rounding;
  };
  EXPECT_EQ(rounding(1.03), Finding::Rounding::kTenBits);
  EXPECT_EQ(rounding(1.9), Finding::Rounding::kUnspecified);
}

TEST(ErrorRule, GrowsWithTheRootOfALongReductionInFp32Only) {
  EXPECT_EQ(LimitsFor(at::kFloat, 1000).pass, 32);
  EXPECT_EQ(LimitsFor(at::kFloat, 16000).pass, 128);
  EXPECT_EQ(LimitsFor(at::kFloat, 16000).fail, 1024);
  EXPECT_EQ(LimitsFor(at::kBFloat16, 16000).pass, 4);
}

TEST(ErrorRule, TakesTheReductionsLengthNotTheTensorsSize) {
  const Probe probe{.call = {.inputs = {{at::empty({100, 50, 20})}}}};
  EXPECT_EQ(EstimateReductionLength(probe, at::empty({100, 50})), 100);
  EXPECT_EQ(EstimateReductionLength(probe, at::empty({})), 100000);
}

}  // namespace
}  // namespace assay::verify
