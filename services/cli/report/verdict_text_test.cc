#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "cli/report/report.h"
#include "cli/report/summary.h"
#include "verdict/test_verdicts.h"

namespace assay::cli {
namespace {

using testing::HasSubstr;

TEST(Summary, SetsTheTwoTestsSideBySideWithACounterexample) {
  Summary summary;
  summary.Add(1, Decided(kDropsNan));
  summary.Add(0, Decided("id: 'ok' loose_test: true checks { probes_counted: 1 }"));
  const std::string text = Summarize({.batch_id = "b", .total = 3, .finished = 2}, summary,
                                     Location{.batch = "b", .database = "my runs.db"}, {});
  EXPECT_THAT(text, HasSubstr("Incomplete: 1 of 3 kernels have no verdict yet"));
  EXPECT_THAT(text, testing::ContainsRegex("loose test accepts +2 "));
  EXPECT_THAT(text, testing::ContainsRegex("Kernel Assay accepts +1 "));
  EXPECT_THAT(text, testing::ContainsRegex("EXC-01 +NaN and infinities +1"));
  EXPECT_THAT(
      text,
      HasSubstr("EXC-01/nan-first on float32[4, 8]\n  seen     output[0] is 0, expected nan"));
  EXPECT_THAT(text, HasSubstr("assay show b relu-7 --db 'my runs.db'"));
}

TEST(Summary, IsTheSameInWhateverOrderTheVerdictsCame) {
  constexpr int kKernels = 50;
  const auto text = [](int step) {
    Summary summary;
    for (int i = 0; i < kKernels; ++i) {
      const int position = (i + 1) * step % kKernels;
      v1::Verdict verdict = Decided(position % 3 == 0 ? "checks { probes_counted: 1 }" : kDropsNan);
      verdict.set_id("k" + std::to_string(position));
      summary.Add(position, verdict);
    }
    return Summarize({.total = kKernels, .finished = kKernels}, summary, std::nullopt, {});
  };
  EXPECT_THAT(text(1), testing::AllOf(HasSubstr("k29  EXC-01\n  and 13 more"),
                                      HasSubstr("Counterexample: k1,")));
  for (const int step : {7, 49}) EXPECT_EQ(text(step), text(1));
}

TEST(Output, KeepsHostileTextFromTheTerminal) {
  const v1::Verdict verdict = Decided(
      R"(id: "\x1b[2J{}\n" halt { outcome: OUTCOME_FAIL message: "\r\u009b" last_output: "\x1b]0;x\a" })");
  Summary summary;
  summary.Add(0, verdict);
  const std::string text = Summarize({.total = 1, .finished = 1}, summary, Location(), {}) +
                           DescribeVerdict(verdict, {}, {});
  EXPECT_THAT(text, HasSubstr(R"(\x1b[2J{}\n)"));
  for (const char* control : {"\x1b", "\r", "\a", "\xC2\x9B"})
    EXPECT_THAT(text, testing::Not(HasSubstr(control)));
}

TEST(VerdictText, GivesEveryFigureOfAFindingAndMarksItIfExcused) {
  const std::string evidence = R"pb(
    id: "k"
    seed: 5
    attempts: 1
    notes: "a note"
    checks {
      id: "RUN-02"
      status: STATUS_FAIL
      probes_counted: 3
      probes_skipped: 2
      own_time_share: 0.25
      findings {
        severity: SEVERITY_FAIL
        rounding: ROUNDING_TF32
        last_output: "bye"
        probe { name: "RUN-02/p" seed: 77 }
        mismatch {
          index: [ 1, 2 ]
          expected: 1.5
          got: 2
          allowed: 0.125
          yardsticks: 300
          wrong_elements: 4
          total_elements: 32
          box_first: [ 0, 2 ]
          box_last: [ 3, 2 ]
        }
        launch { kernel: "scan" registers: 255 }
      }
    }
  )pb";
  const Location location{.batch = "b", .server = "host:1"};
  const std::string text = DescribeVerdict(Decided(evidence), location, {});
  for (const char* part :
       {"k: fail", "batch seed   5", "a note", "3 probes; 2 skipped", "took 25.0%", "seed     77",
        "[1, 2] of tensor 0: expected 1.5, got 2, allowed 0.125",
        "4 of 32 elements, from [0, 2] to [3, 2]", "rounding tf32", "scan, 255 registers",
        "printed  bye", "A right kernel", "assay replay b k --server host:1"})
    EXPECT_THAT(text, HasSubstr(part));
  EXPECT_THAT(text, testing::Not(HasSubstr("excused")));
  EXPECT_THAT(DescribeVerdict(Decided(evidence, "allow_tf32: true"), location, {}),
              HasSubstr("(excused by the policy)"));
}

}  // namespace
}  // namespace assay::cli
