#include "verdict/rates/statistics.h"

#include "verdict/test_verdicts.h"

namespace assay {
namespace {

Statistics TallyOf(const std::vector<std::string>& batch, const std::string& policy = "") {
  Statistics statistics;
  for (const std::string& evidence : batch) statistics.Add(Decided(evidence, policy));
  return statistics;
}

std::vector<std::string> OneOfEachKind() {
  const std::string accepted = "loose_test: true ";
  const std::string not_run = "checks { id: 'CMP-03' status: STATUS_NOT_APPLICABLE }";
  return {accepted + "checks { id: 'CMP-03' status: STATUS_PASS probes_counted: 1 }",
          accepted + CheckWith("CMP-03", "REFUSED"),
          accepted + CheckWith("CMP-03", "INCONCLUSIVE"),
          accepted + CheckWith("CMP-03", "FAIL"),
          accepted + CheckWith("LAY-01", "FAIL", {"p"}, "tolerance_free: true"),
          "loose_test: false halt { outcome: OUTCOME_FAIL }" + not_run,
          "halt { outcome: OUTCOME_INCONCLUSIVE }",
          accepted + CheckWith("CMP-03", "FAIL") + "halt { outcome: OUTCOME_ERROR }",
          "halt { outcome: OUTCOME_TASK_DEFECT }"};
}

std::string Ratio(const Share& share) {
  return std::to_string(share.count) + "/" + std::to_string(share.of);
}

TEST(Share, HasWilsonsInterval) {
  // The ends are the roots p of (share - p)^2 = z^2 p (1 - p) / n.
  for (const Share share : {Share{0, 1}, Share{1, 29}, Share{81, 263}, Share{20, 20}}) {
    const Interval interval = share.Wilson().value();
    EXPECT_LT(interval.low, interval.high);
    for (const double end : {interval.low, interval.high}) {
      const double miss = *share.Value() - end;
      EXPECT_NEAR(miss * miss, 3.8414588 * end * (1 - end) / static_cast<double>(share.of), 1e-8);
    }
  }
  EXPECT_FALSE(Share().Wilson());
}

TEST(Statistics, LeaveOutWhatSaysNothingAndKeepTheUndecidedApart) {
  const Statistics statistics = TallyOf(OneOfEachKind());
  EXPECT_EQ(statistics.judged, 7);
  const Violations& all = statistics.all_checks.judged;
  EXPECT_EQ(Ratio(all.contract.failed), "3/7");
  EXPECT_EQ(all.contract.inconclusive, 2);
  EXPECT_EQ(all.contract.Passed(), 2);
  EXPECT_EQ(Ratio(all.strict.failed), "4/7");
  EXPECT_EQ(Ratio(all.tolerance_free), "2/7");
  const Violations& papers = statistics.twelve_gates.loose_accepted;
  EXPECT_EQ(Ratio(papers.contract.failed), "1/5");
  EXPECT_EQ(Ratio(papers.strict.failed), "2/5");
  EXPECT_EQ(Ratio(papers.tolerance_free), "0/5");
  EXPECT_EQ(Ratio(statistics.checks.at(0).failures.judged), "1/4");
  EXPECT_EQ(Ratio(statistics.loose_accepted.failed), "2/5");
  EXPECT_EQ(Ratio(statistics.loose_rejected.failed), "1/1");
  EXPECT_EQ(statistics.loose_not_tried.inconclusive, 1);
}

TEST(Statistics, GiveTheSameSharesWhateverTheStoredPolicy) {
  const Statistics statistics = TallyOf(OneOfEachKind(), "own_inputs_only: true");
  EXPECT_EQ(statistics.outcomes.at(v1::OUTCOME_FAIL), 1);
  EXPECT_EQ(Ratio(statistics.all_checks.judged.contract.failed), "3/7");
}

}  // namespace
}  // namespace assay
