#include <gmock/gmock.h>
#include <google/protobuf/text_format.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "cli/summary.h"
#include "cli/terminal.h"
#include "cli/verdict_json.h"
#include "common/policy.h"

namespace assay::cli {
namespace {

using testing::HasSubstr;

constexpr const char* kDropsNan = R"pb(
  id: "relu-7"
  device: "cpu"
  loose_test: true
  seed: 18446744073709551615
  checks {
    id: "EXC-01"
    status: STATUS_FAIL
    probes_counted: 1
    findings {
      severity: SEVERITY_FAIL
      kind: KIND_NON_FINITE
      tolerance_free: true
      message: "output[0] is 0, expected nan"
      probe {
        name: "EXC-01/nan-first"
        inputs {
          dtype: "float32"
          shape: [ 4, 8 ]
        }
      }
      mismatch { index: 0 expected: nan got: -inf }
    }
  }
)pb";

v1::Verdict Decided(const std::string& evidence) {
  v1::Verdict verdict;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(evidence, &verdict));
  ApplyPolicy({}, verdict);
  return verdict;
}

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

TEST(Summary, SetsTheTwoTestsSideBySideWithACounterexample) {
  const Results results{
      .batch_id = "b",
      .total = 3,
      .by_position = {{0, Decided("id: 'ok' loose_test: true checks { probes_counted: 1 }")},
                      {1, Decided(kDropsNan)}}};
  const std::string text = Summarize(results, /*colour=*/false);
  EXPECT_THAT(text, HasSubstr("1 of them has no verdict yet"));
  EXPECT_THAT(text, testing::ContainsRegex("loose test accepts +2 "));
  EXPECT_THAT(text, testing::ContainsRegex("Kernel Assay accepts +1 "));
  EXPECT_THAT(text, testing::ContainsRegex("EXC-01 +NaN and infinities +1"));
  EXPECT_THAT(
      text, HasSubstr("EXC-01/nan-first on float32[4, 8]\n  seen    output[0] is 0, expected nan"));
}

TEST(Summary, KeepsHostileTextFromTheTerminal) {
  const v1::Verdict verdict = Decided(
      R"(id: "\x1b[2J{}\n" halt { outcome: OUTCOME_FAIL message: "\r\u009b" last_output: "\x1b]0;x\a" })");
  const std::string text = Summarize({.total = 1, .by_position = {{0, verdict}}}, /*colour=*/false);
  EXPECT_THAT(text, HasSubstr(R"(\x1b[2J{}\n)"));
  for (const char* control : {"\x1b", "\r", "\a", "\xC2\x9B"})
    EXPECT_THAT(text, testing::Not(HasSubstr(control)));
}

TEST(Terminal, ClipsBetweenCharacters) {
  EXPECT_EQ(Clipped("ééééé", 5), "ééééé");
  EXPECT_EQ(Clipped("éééééé", 5), "éé...");
}

}  // namespace
}  // namespace assay::cli
