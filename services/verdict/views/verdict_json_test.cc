#include "verdict/views/verdict_json.h"

#include <nlohmann/json.hpp>

#include "verdict/test_verdicts.h"

namespace assay {
namespace {

TEST(VerdictJson, HasTheDocumentedFieldsInFormsThatAnyReaderHolds) {
  const auto json = nlohmann::json::parse(AsJsonLine(Decided(kDropsNan)));
  EXPECT_EQ(json["id"], "relu-7");
  EXPECT_EQ(json["outcome"], "fail");
  EXPECT_EQ(json["loose_test"], true);
  EXPECT_EQ(json["tolerance_free"], true);
  EXPECT_EQ(json["seed"], "18446744073709551615");
  EXPECT_EQ(json["checks"][0]["status"], "fail");
  const auto& finding = json["checks"][0]["findings"][0];
  EXPECT_EQ(finding["kind"], "non_finite");
  EXPECT_EQ(finding["mismatch"]["expected"], "nan");
  EXPECT_EQ(finding["mismatch"]["got"], "-inf");
  EXPECT_TRUE(finding["rounding"].is_null());
}

TEST(VerdictJson, LeavesALooseTestThatDidNotRunNull) {
  const auto json =
      nlohmann::json::parse(AsJsonLine(Decided("halt { outcome: OUTCOME_TASK_DEFECT }")));
  EXPECT_EQ(json["outcome"], "task_defect");
  EXPECT_TRUE(json["loose_test"].is_null());
}

}  // namespace
}  // namespace assay
