#include "verdict/policy.h"

#include <google/protobuf/text_format.h>
#include <gtest/gtest.h>

#include <random>

namespace assay {
namespace {

template <typename Message>
Message Parse(const std::string& text) {
  Message message;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &message)) << text;
  return message;
}

v1::Verdict Decide(const std::string& evidence, const std::string& policy = "") {
  auto verdict = Parse<v1::Verdict>(evidence);
  ApplyPolicy(Parse<v1::Policy>(policy), verdict);
  return verdict;
}

std::string WithFinding(const std::string& finding,
                        const std::string& probe = "own_dtype: true finite: true") {
  return "checks { id: 'PRC-01' probes_counted: 1 findings { message: 'off' " + finding +
         " probe { name: 'PRC-01/p' own_shape: true own_layout: true " + probe + " } } }";
}

TEST(Policy, ContractBindsFailuresButNotRefusalsOrWarnings) {
  const v1::Verdict failed = Decide(WithFinding("severity: SEVERITY_FAIL"));
  EXPECT_EQ(failed.outcome(), v1::OUTCOME_FAIL);
  EXPECT_EQ(failed.reason(), "PRC-01/p: off");
  EXPECT_FALSE(failed.tolerance_free());
  EXPECT_TRUE(Decide(WithFinding("severity: SEVERITY_FAIL tolerance_free: true")).tolerance_free());
  EXPECT_EQ(Decide(WithFinding("severity: SEVERITY_REFUSED")).outcome(), v1::OUTCOME_PASS);
  EXPECT_EQ(Decide(WithFinding("severity: SEVERITY_WARNING")).outcome(), v1::OUTCOME_PASS);
  EXPECT_EQ(Decide(WithFinding("severity: SEVERITY_INCONCLUSIVE")).outcome(),
            v1::OUTCOME_INCONCLUSIVE);
}

TEST(Policy, StrictBindsRefusals) {
  EXPECT_EQ(Decide(WithFinding("severity: SEVERITY_REFUSED"), "refusals_bind: true").outcome(),
            v1::OUTCOME_FAIL);
}

TEST(Policy, TaskBindsOnlyFiniteInputsOfTheTasksOwnKind) {
  const auto outcome = [](const std::string& probe) {
    return Decide(WithFinding("severity: SEVERITY_FAIL", probe), "own_inputs_only: true").outcome();
  };
  EXPECT_EQ(outcome("own_dtype: true finite: true"), v1::OUTCOME_FAIL);
  EXPECT_EQ(outcome("own_dtype: true"), v1::OUTCOME_PASS);
  EXPECT_EQ(outcome("finite: true"), v1::OUTCOME_PASS);
}

TEST(Policy, WaivesChecksAndAllowsOnlyTf32ThatWasSeen) {
  const std::string tf32 = WithFinding("severity: SEVERITY_FAIL rounding: ROUNDING_TF32");
  EXPECT_EQ(Decide(tf32, "waive: 'PRC-01'").outcome(), v1::OUTCOME_PASS);
  EXPECT_EQ(Decide(tf32, "waive: 'CMP-01'").outcome(), v1::OUTCOME_FAIL);
  EXPECT_EQ(Decide(tf32, "allow_tf32: true").outcome(), v1::OUTCOME_PASS);
  EXPECT_EQ(
      Decide(WithFinding("severity: SEVERITY_FAIL rounding: ROUNDING_TEN_BITS"), "allow_tf32: true")
          .outcome(),
      v1::OUTCOME_FAIL);
}

TEST(Policy, OurFaultAndTheTasksComeBeforeTheCandidates) {
  const std::string failure = WithFinding("severity: SEVERITY_FAIL tolerance_free: true");
  const v1::Verdict ours = Decide(failure + "halt { outcome: OUTCOME_ERROR }");
  EXPECT_EQ(ours.outcome(), v1::OUTCOME_ERROR);
  EXPECT_FALSE(ours.tolerance_free());
  EXPECT_EQ(Decide(failure + "halt { outcome: OUTCOME_TASK_DEFECT }").outcome(),
            v1::OUTCOME_TASK_DEFECT);
  EXPECT_EQ(Decide(failure + "halt { outcome: OUTCOME_INCONCLUSIVE }").outcome(), v1::OUTCOME_FAIL);
}

TEST(Policy, NoPolicyPassesAnAuditThatHaltedOrCountedNothing) {
  std::mt19937 random(3);
  const auto coin = [&] { return random() % 2 == 0; };
  for (int round = 0; round < 200; ++round) {
    v1::Policy policy;
    policy.set_refusals_bind(coin());
    policy.set_own_inputs_only(coin());
    policy.set_allow_tf32(coin());
    if (coin()) policy.add_waive("PRC-01");
    auto verdict = Parse<v1::Verdict>(WithFinding("severity: " + std::to_string(random() % 5)));
    if (coin()) {
      verdict.mutable_halt()->set_outcome(static_cast<v1::Outcome>(random() % 7));
    } else {
      verdict.mutable_checks(0)->set_probes_counted(0);
    }
    ApplyPolicy(policy, verdict);
    EXPECT_GT(verdict.outcome(), v1::OUTCOME_PASS) << verdict.DebugString();
    EXPECT_LE(verdict.outcome(), v1::OUTCOME_ERROR);
  }
}

}  // namespace
}  // namespace assay
