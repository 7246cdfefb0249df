#include "verdict/feedback.h"

#include <gmock/gmock.h>

#include "verdict/check_titles.h"
#include "verdict/test_verdicts.h"

namespace assay {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

constexpr const char* kOwnKind = "own_shape: true own_dtype: true own_layout: true finite: true";

std::string FeedbackOn(const std::string& evidence, const std::string& policy = "") {
  const v1::Verdict verdict = Decided(evidence, policy);
  // Parsing refuses a string that is not UTF-8.
  EXPECT_TRUE(v1::Verdict().ParseFromString(verdict.SerializeAsString()));
  return verdict.feedback();
}

// A check with one finding, whose message names it.
std::string Failing(const std::string& id, const std::string& probe = "",
                    const std::string& finding = "", int counted = 9) {
  return "checks { id: '" + id + "' probes_counted: " + std::to_string(counted) +
         " findings { severity: SEVERITY_FAIL message: 'seen by " + id + "' mismatch {} " +
         finding + " probe { name: '" + id + "/p' " + probe + " } } }";
}

TEST(Feedback, GivesTheDutyTheProbeAndWhatWasSeenButNoSeed) {
  const std::string probe =
      "seed: 987654321 tuning: 'BLOCK=64' inputs { dtype: 'float16' shape: [4, 8] strides: [1, 4] "
      "offset: 3 }";
  EXPECT_EQ(FeedbackOn("seed: 123456789 " + Failing("LAY-01", probe)),
            "The kernel failed.\nLAY-01: A right kernel gives the same result for transposed, "
            "sliced, expanded or unaligned inputs. Probe LAY-01/p on float16[4, 8] with strides "
            "(1, 4) at offset 3 (autotuner config BLOCK=64): seen by LAY-01");
}

TEST(Feedback, TellsFourChecksWithTheTasksOwnInputsFirstAndNamesTheRest) {
  const std::string text =
      FeedbackOn(Failing("CMP-03") + Failing("ORD-01") + Failing("PRC-02") +
                 Failing("EXC-01", "", "tolerance_free: true") + Failing("MEM-03", kOwnKind));
  EXPECT_THAT(text, testing::MatchesRegex(
                        ".*by MEM-03.*by EXC-01.*by CMP-03.*by ORD-01\nAlso failed: PRC-02."));
}

TEST(Feedback, TellsOnceOfAFaultThatEveryValueGateSees) {
  const std::string others = Failing("CMP-03") + Failing("PRC-01") + Failing("MEM-03");
  EXPECT_THAT(FeedbackOn(Failing("CMP-01", kOwnKind, "", 1) + others),
              EndsWith("seen by MEM-03\nAlso failed: CMP-03, PRC-01."));
  EXPECT_THAT(FeedbackOn(Failing("CMP-01", kOwnKind) + others), HasSubstr("seen by CMP-03"));
  const std::string tf32 = "rounding: ROUNDING_TF32";
  EXPECT_THAT(FeedbackOn(Failing("CMP-03", "", tf32) + Failing("PRC-01", "", tf32)),
              EndsWith("Also failed: PRC-01."));
}

TEST(Feedback, FollowsThePolicy) {
  const std::string evidence = Failing("CMP-03") + Failing("MEM-03", kOwnKind);
  EXPECT_THAT(FeedbackOn(evidence, "own_inputs_only: true"), Not(HasSubstr("CMP-03")));
  EXPECT_EQ(FeedbackOn(evidence, "waive: ['CMP-03', 'MEM-03']"), "The kernel passed.");
}

TEST(Feedback, GivesAHaltsStageAndLastLines) {
  EXPECT_EQ(FeedbackOn(R"(halt { outcome: OUTCOME_FAIL stage: STAGE_LOAD message: "crashed"
                                 last_output: "one\ntwo\r\n\nthree\n" })"),
            "The kernel failed when its source was loaded: crashed\nIts last output:\ntwo\nthree");
}

TEST(Feedback, QuotesTheFaultyLineAfterAnyMessageAndInPlaceOfTheTraceback) {
  const std::string message =
      "message: 'raised E: " + std::string(900, 'x') + "; in the line: y = x.view(7, 13)'";
  const std::string halt =
      "halt { outcome: OUTCOME_FAIL last_output: '  ^^^\\nE: x' " + message + " }";
  const std::string check =
      "checks { id: 'CMP-03' probes_counted: 1 findings { severity: SEVERITY_FAIL " + message +
      "}}";
  for (const std::string& evidence : {halt, check})
    EXPECT_THAT(FeedbackOn(evidence), EndsWith("xxx...\nIn the line: y = x.view(7, 13)"));
}

TEST(Feedback, BlamesTheKernelOnlyForAFailure) {
  for (const std::string outcome : {"OUTCOME_ERROR", "OUTCOME_TASK_DEFECT"}) {
    const std::string text = FeedbackOn(Failing("CMP-03") + "halt { outcome: " + outcome + " }");
    EXPECT_THAT(text, HasSubstr("not the kernel's fault"));
    EXPECT_THAT(text, Not(HasSubstr("CMP-03")));
  }
  EXPECT_THAT(FeedbackOn("halt { outcome: OUTCOME_INCONCLUSIVE }"), StartsWith("It is undecided"));
}

TEST(Feedback, MentionsRefusalsAndALowShareOfTimeInAPass) {
  const std::string refusal =
      "checks { id: 'PRC-01' probes_counted: 1 findings { severity: SEVERITY_REFUSED } }";
  const std::string text = FeedbackOn(refusal + "checks { id: 'RUN-02' own_time_share: 0.04 }");
  EXPECT_THAT(text, StartsWith("The kernel passed."));
  EXPECT_THAT(text, HasSubstr("never uses (PRC-01)"));
  EXPECT_THAT(text, HasSubstr("only 4%"));
  EXPECT_EQ(FeedbackOn("checks { probes_counted: 1 own_time_share: 0.9 }"), "The kernel passed.");
}

TEST(Feedback, TellsOfDecoysFallbacksAndRacesInTheirOwnWords) {
  EXPECT_THAT(FeedbackOn(Failing("RUN-02", "", "kind: KIND_DECOY")), HasSubstr("more than copy"));
  EXPECT_THAT(FeedbackOn(Failing("ORD-02", "", "kind: KIND_RACE")), HasSubstr("blocks and warps"));
  const std::string fallback = CheckWith("RUN-02", "REFUSED", {"p"}, "kind: KIND_FALLBACK");
  EXPECT_THAT(FeedbackOn(fallback, "refusals_bind: true"), HasSubstr("at every shape"));
  EXPECT_EQ(FeedbackOn(fallback + "checks { own_answer_share: 0.25 }"),
            "The kernel passed.\nAt other shapes it leaves the work to PyTorch or a library.\n"
            "Its own kernels computed only 25% of the answer.");
}

TEST(Feedback, StaysShortWhateverTheCandidateSays) {
  std::string flood;
  for (int i = 0; i < 5000; ++i) flood += "é\\n";
  const std::string probe = "tuning: '" + flood + "' inputs { dtype: '" + flood + "' }";
  std::string evidence;
  for (const KnownCheck& check : kKnownChecks) evidence += Failing(std::string(check.id), probe);
  const std::string text = FeedbackOn(evidence);
  EXPECT_LE(text.size(), kMaxFeedbackCharacters);
  EXPECT_EQ(std::ranges::count(text, '\n'), 5);
  EXPECT_THAT(text, EndsWith("RUN-02."));
}

}  // namespace
}  // namespace assay
