#include "cli/source/source.h"

#include <gmock/gmock.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <random>

#include "base/errors.h"
#include "gpu_worker/sandbox/host/scratch.h"
#include "verdict/test_verdicts.h"
#include "verdict/views/verdict_json.h"

namespace assay::cli {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using testing::HasSubstr;

// Goes by reflection, so that a field added to the proto is covered too.
class Scrambler {
 public:
  void Fill(Message& message) {
    for (int i = 0; i < message.GetDescriptor()->field_count(); ++i) {
      const FieldDescriptor* field = message.GetDescriptor()->field(i);
      // Reflection would let a map have one key twice.
      const bool is_list = field->is_repeated() && !field->is_map();
      for (auto count = random_() % (is_list ? 3 : 2); count > 0; --count) Set(message, field);
    }
  }

 private:
  template <typename Value>
  Value OneOf(std::initializer_list<Value> values) {
    return std::data(values)[random_() % values.size()];
  }

  void Set(Message& message, const FieldDescriptor* field) {
    const auto& fields = *message.GetReflection();
    const bool many = field->is_repeated();
    const uint64_t bits = random_();
    const auto whole = static_cast<int64_t>(bits);
    const auto text = OneOf<std::string>(
        {"", "null", "7", "07", "NaN -Infinity", "\"\\\r\n", "é\u2028😀", {'\0'}});
    const double real = OneOf(
        {0.0, 3.0, 5e-324, std::nan(""), HUGE_VAL, -HUGE_VAL, 1 / static_cast<double>(whole)});
    switch (field->cpp_type()) {
      case FieldDescriptor::CPPTYPE_MESSAGE:
        return Fill(
            *(many ? fields.AddMessage(&message, field) : fields.MutableMessage(&message, field)));
      case FieldDescriptor::CPPTYPE_STRING:
        return many ? fields.AddString(&message, field, text)
                    : fields.SetString(&message, field, text);
      case FieldDescriptor::CPPTYPE_INT64:
        return many ? fields.AddInt64(&message, field, whole)
                    : fields.SetInt64(&message, field, whole);
      case FieldDescriptor::CPPTYPE_INT32:
        return fields.SetInt32(&message, field, static_cast<int32_t>(bits));
      case FieldDescriptor::CPPTYPE_UINT64:
        return fields.SetUInt64(&message, field, bits);
      case FieldDescriptor::CPPTYPE_DOUBLE:
        return many ? fields.AddDouble(&message, field, real)
                    : fields.SetDouble(&message, field, real);
      case FieldDescriptor::CPPTYPE_BOOL:
        return fields.SetBool(&message, field, bits % 2 == 0);
      case FieldDescriptor::CPPTYPE_ENUM:
        return fields.SetEnumValue(&message, field,
                                   static_cast<int>(bits % field->enum_type()->value_count()));
      default:
        FAIL() << field->full_name();
    }
  }

  std::mt19937_64 random_{5};
};

class VerdictFileTest : public testing::Test {
 protected:
  std::vector<v1::Verdict> ReadBack(const std::string& text, const std::string& policy = "") {
    std::ofstream(path_, std::ios::binary) << text;
    std::vector<v1::Verdict> verdicts;
    Results results;
    Source({.batch = path_, .policy = policy}, {}, {})
        .Read(/*wait=*/false, results, [&](int64_t /*position*/, const v1::Verdict& verdict) {
          verdicts.push_back(verdict);
        });
    return verdicts;
  }

  std::string ComplaintAbout(const std::string& text, const std::string& policy = "") {
    try {
      ReadBack(text, policy);
    } catch (const InputError& error) {
      return error.what();
    }
    return "no complaint";
  }

  sandbox::Scratch folder_;
  std::string path_ = folder_.path() / "v.jsonl";
};

TEST_F(VerdictFileTest, GivesBackAnyVerdictAsItWasWritten) {
  Scrambler scrambler;
  std::vector<v1::Verdict> verdicts(300);
  std::string text;
  for (v1::Verdict& verdict : verdicts) {
    scrambler.Fill(verdict);
    verdict.mutable_id()->append(std::to_string(text.size()));
    if (verdict.outcome() == v1::OUTCOME_UNSPECIFIED) verdict.set_outcome(v1::OUTCOME_FAIL);
    // One without is given its reward as it is read.
    if (!verdict.has_reward()) verdict.set_reward(0.25);
    text += AsJsonLine(verdict) + "\n";
  }
  const std::vector<v1::Verdict> results = ReadBack(text);
  ASSERT_EQ(results.size(), verdicts.size());
  for (size_t i = 0; i < results.size(); ++i)
    ASSERT_EQ(results[i].DebugString(), verdicts[i].DebugString());
}

TEST_F(VerdictFileTest, TakesAFileAsOtherToolsSaveIt) {
  const std::vector<v1::Verdict> results = ReadBack(
      "\xEF\xBB\xBF"
      R"({"id": 7, "outcome": "pass", "seed": 18446744073709551615, "mine": [NaN]})"
      "\r\n\r\n"
      R"({"id": "b", "outcome": "fail", "attempts": 2.0, "checks": [{"findings": [)"
      R"({"kind": "from_a_later_release", "mismatch": {"expected": NaN, "got": -Infinity}}]}]})");
  EXPECT_EQ(results.at(0).id(), "7");
  EXPECT_EQ(results.at(0).seed(), UINT64_MAX);
  EXPECT_EQ(results.at(1).attempts(), 2);
  const v1::Mismatch& mismatch = results.at(1).checks(0).findings(0).mismatch();
  EXPECT_TRUE(std::isnan(mismatch.expected()));
  EXPECT_EQ(mismatch.got(), -HUGE_VAL);
}

TEST_F(VerdictFileTest, GivesAReplayTheVerdictsPrecision) {
  ReadBack(R"({"id": "a", "outcome": "fail", "precision": "bf16"})");
  EXPECT_EQ(Source({.batch = path_}, {}, {}).Kernel("a").settings().precision(), "bf16");
}

TEST_F(VerdictFileTest, NamesTheLineAndTheCause) {
  const auto second = [this](const std::string& line) {
    return ComplaintAbout("{\"id\": \"a\", \"outcome\": \"pass\"}\n" + line);
  };
  EXPECT_THAT(second(R"({"id": "b"})"), HasSubstr(R"(v.jsonl:2: the field "outcome" is missing)"));
  EXPECT_THAT(second(R"({"id": "b", "outcome": "ok"})"), HasSubstr("one of pass, fail"));
  EXPECT_THAT(second(R"({"id": "a", "outcome": "fail"})"), HasSubstr("already used at"));
  EXPECT_THAT(second(R"({"id": "b", "outcome": "fail", "seed": 1.8e19})"),
              HasSubstr("exact whole number"));
  EXPECT_THAT(second(R"({"id": "b", "outcome": "fail", "checks": [{"status": 2}]})"),
              HasSubstr(R"("checks[0].status" must be)"));
  EXPECT_THAT(second(R"({"id": "b", "outc)"), HasSubstr(":2: not valid JSON"));
  EXPECT_THAT(ComplaintAbout("\n"), HasSubstr("has no verdicts"));
}

TEST_F(VerdictFileTest, AppliesAPolicyOnlyToALineWithItsEvidence) {
  const auto whole =
      nlohmann::json::parse(AsJsonLine(Decided("id: 'a'" + CheckWith("CMP-03", "FAIL"))));
  EXPECT_EQ(ReadBack(whole.dump(), "task").at(0).outcome(), v1::OUTCOME_PASS);
  EXPECT_EQ(ReadBack(whole.dump(), "strict").at(0).outcome(), v1::OUTCOME_FAIL);
  for (const char* path :
       {"/checks", "/checks/0", "/checks/0/findings", "/checks/0/findings/0/severity",
        "/checks/0/findings/0/probe", "/checks/0/findings/0/probe/finite",
        "/checks/0/probes_counted", "/halt"}) {
    nlohmann::json trimmed =
        whole.patch(nlohmann::json::array({{{"op", "remove"}, {"path", path}}}));
    EXPECT_THAT(ComplaintAbout(trimmed.dump(), "task"), HasSubstr("needs the whole line")) << path;
    trimmed.erase("policy");
    EXPECT_THAT(ComplaintAbout(trimmed.dump(), "task"), HasSubstr("needs the whole line")) << path;
    EXPECT_EQ(ReadBack(trimmed.dump()).at(0).outcome(), v1::OUTCOME_FAIL);
  }
}

}  // namespace
}  // namespace assay::cli
