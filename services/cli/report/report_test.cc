#include "cli/report/report.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "verdict/test_verdicts.h"

namespace assay::cli {
namespace {

using testing::HasSubstr;
using testing::Not;

Statistics TallyOf(const std::string& evidence) {
  Statistics statistics;
  statistics.Add(Decided(evidence));
  statistics.Close({.file = "<b>|*x*", .total = 1, .finished = 1});
  return statistics;
}

TEST(Report, GivesNoNumberForAnEmptyDenominator) {
  const Statistics statistics = TallyOf("halt { outcome: OUTCOME_ERROR }");
  const auto json = nlohmann::json::parse(ReportAsJson(statistics));
  EXPECT_TRUE(json.at("violations")
                  .at("all_checks")
                  .at("judged")
                  .at("tolerance_free")
                  .at("share")
                  .is_null());
  EXPECT_EQ(json["outcomes"]["error"], 1);
  EXPECT_THAT(ReportAsText(statistics), testing::ContainsRegex("tolerance-free +0 +0 +- +0"));
}

TEST(Report, KeepsUsersTextAsTextInMarkdown) {
  const std::string text =
      ReportAsMarkdown(TallyOf("device: '[x](y)'" + CheckWith("a|b\\n#", "FAIL")));
  EXPECT_THAT(text, HasSubstr(R"(from \<b\>\|\*x\*, on \[x\]\(y\))"));
  EXPECT_THAT(text, HasSubstr(R"(| a\|b\\n\# | 0 | 1 | 0 | 0 | 0 | 100.0% (20.7-100.0) | - |)"));
  EXPECT_THAT(text, Not(HasSubstr("<b>")));
}

}  // namespace
}  // namespace assay::cli
