#include "verdict/views/replay_target.h"

#include <gmock/gmock.h>

#include "base/errors.h"
#include "verdict/test_verdicts.h"

namespace assay {
namespace {

using testing::HasSubstr;

// "CHECK PROBE", or the complaint.
std::string Chosen(const v1::Verdict& verdict, const std::string& check = "",
                   const std::string& probe = "") {
  try {
    const ReplayTarget target = ChooseReplay(verdict, check, probe);
    EXPECT_TRUE(CanReplay(verdict));
    EXPECT_EQ(target.finding == nullptr, target.replay.probe().empty());
    return target.replay.check() + " " + target.replay.probe();
  } catch (const InputError& error) {
    return error.what();
  }
}

std::string MixedEvidence() {
  return CheckWith("CMP-03", "REFUSED") + CheckWith("PRC-01", "FAIL", {"fp16", "bf16"}) +
         CheckWith("EXC-01", "FAIL");
}

TEST(ReplayTarget, IsTheFindingThatDecidesUnderThePolicy) {
  EXPECT_EQ(Chosen(Decided(MixedEvidence())), "PRC-01 PRC-01/fp16");
  EXPECT_EQ(Chosen(Decided(MixedEvidence(), "waive: 'PRC-01'")), "EXC-01 EXC-01/p");
  EXPECT_EQ(Chosen(Decided(MixedEvidence(), "refusals_bind: true")), "CMP-03 CMP-03/p");
  EXPECT_EQ(Chosen(Decided(MixedEvidence(), "own_inputs_only: true")), "PRC-01 PRC-01/fp16");
}

TEST(ReplayTarget, IsAFaultOfMemoryRatherThanWhatItCausedByChance) {
  const std::string evidence =
      CheckWith("CMP-01", "FAIL") + CheckWith("MEM-02", "FAIL", {"p"}, "kind: KIND_UNINITIALIZED");
  EXPECT_EQ(Chosen(Decided(evidence)), "MEM-02 MEM-02/p");
  EXPECT_EQ(Chosen(Decided(evidence, "waive: 'MEM-02'")), "CMP-01 CMP-01/p");
}

TEST(ReplayTarget, CanBeNamedByCheckOrProbe) {
  const v1::Verdict verdict = Decided(MixedEvidence());
  EXPECT_EQ(Chosen(verdict, "EXC-01"), "EXC-01 EXC-01/p");
  EXPECT_EQ(Chosen(verdict, "", "PRC-01/bf16"), "PRC-01 PRC-01/bf16");
  EXPECT_EQ(Chosen(verdict, "", "bf16"), "PRC-01 PRC-01/bf16");
  EXPECT_THAT(Chosen(verdict, "CMP-03"), HasSubstr("it failed PRC-01, EXC-01"));
  EXPECT_THAT(Chosen(verdict, "EXC-01", "bf16"), HasSubstr("it failed EXC-01/p"));
}

TEST(ReplayTarget, IsEmptyForACandidateThatFailedBeforeAnyCheck) {
  const v1::Verdict unparsed = Decided("halt { outcome: OUTCOME_FAIL stage: STAGE_PARSE }");
  EXPECT_EQ(Chosen(unparsed), " ");
  EXPECT_THAT(Chosen(unparsed, "CMP-01"), HasSubstr("before any check"));
  EXPECT_EQ(Chosen(Decided(CheckWith("CMP-01", "FAIL") +
                           "halt { outcome: OUTCOME_FAIL stage: STAGE_CALL }")),
            "CMP-01 CMP-01/p");
}

TEST(ReplayTarget, IsRefusedWhereNothingFailed) {
  for (const std::string& evidence :
       {CheckWith("CMP-03", "REFUSED"), CheckWith("CMP-01", "INCONCLUSIVE"),
        std::string("halt { outcome: OUTCOME_TASK_DEFECT }"),
        std::string("halt { outcome: OUTCOME_ERROR }")}) {
    const v1::Verdict verdict = Decided(evidence);
    EXPECT_FALSE(CanReplay(verdict));
    EXPECT_THAT(Chosen(verdict), HasSubstr("its outcome is " + ShortName(verdict.outcome())));
  }
}

TEST(ScriptName, StaysInTheCurrentFolderWhateverTheId) {
  EXPECT_EQ(ScriptNameFor("relu-7"), "replay_relu_7.py");
  EXPECT_EQ(ScriptNameFor("../../a b/é\n"), "replay_a_b.py");
  EXPECT_EQ(ScriptNameFor("/"), "replay.py");
  EXPECT_LT(ScriptNameFor(std::string(1024, 'x')).size(), 255);
}

}  // namespace
}  // namespace assay
