#include "cli/input/read_pairs.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <random>

#include "cli/policy_file.h"
#include "common/errors.h"
#include "gpu_worker/sandbox/scratch.h"

namespace assay::cli {
namespace {

using testing::HasSubstr;

constexpr const char* kGoodLine = R"({"id": "a", "reference": "r", "candidate": "c"})";

std::vector<v1::Pair> PairsAt(const std::vector<std::string>& paths) {
  std::vector<v1::Pair> pairs;
  ReadPairs(paths).pairs.ForEach([&](const v1::Pair& pair) { pairs.push_back(pair); });
  return pairs;
}

class FilesTest : public testing::Test {
 protected:
  std::string Write(const std::string& name, const std::string& text) {
    const std::filesystem::path path = folder_.path() / name;
    create_directories(path.parent_path());
    std::ofstream(path, std::ios::binary) << text;
    return path;
  }

  template <typename Read>
  static std::string Complaint(const Read& read) {
    try {
      read();
    } catch (const InputError& error) {
      return error.what();
    }
    return "no complaint";
  }

  std::string ComplaintAbout(const std::string& text) {
    return Complaint([&] { ReadPairs({Write("batch.jsonl", text)}); });
  }

  sandbox::Scratch folder_;
};

TEST_F(FilesTest, ReadsAnyTextBackHoweverTheFileWasSaved) {
  const std::vector<std::string> pieces{"NaN", "\"", "\\", "\n", "é", "-Infinity", "{", " ", "x"};
  std::mt19937 random(5);
  for (int round = 0; round < 100; ++round) {
    std::string file = random() % 2 == 0 ? "\xEF\xBB\xBF" : "";
    std::vector<std::string> codes(1 + random() % 4);
    for (size_t i = 0; i < codes.size(); ++i) {
      for (auto count = random() % 12; count > 0; --count)
        codes[i] += pieces[random() % pieces.size()];
      const std::string code = nlohmann::json(codes[i]).dump(-1, ' ', random() % 2 == 0);
      file += R"({"candidate": )" + code +
              R"(, "speedup": [NaN, -Infinity], "reference": "r", "id": )" + std::to_string(i) +
              "}";
      file += std::array{"\n", "\r\n", "\n \n"}[random() % 3];
    }
    const std::vector<v1::Pair> pairs = PairsAt({Write("batch.jsonl", file)});
    ASSERT_EQ(pairs.size(), codes.size());
    for (size_t i = 0; i < codes.size(); ++i) {
      EXPECT_EQ(pairs[i].id(), std::to_string(i));
      EXPECT_EQ(pairs[i].candidate(), codes[i]);
    }
  }
}

TEST_F(FilesTest, NamesFileLineAndCause) {
  const std::string first = std::string(kGoodLine) + "\n\n";
  EXPECT_THAT(ComplaintAbout(first + R"({"id": "b", "reference": "r"})"),
              HasSubstr("batch.jsonl:3: the field \"candidate\" is missing"));
  EXPECT_THAT(ComplaintAbout(first + R"({"id": "b", "reference": null})"),
              HasSubstr(":3: the field \"reference\" must be a string, not null"));
  EXPECT_THAT(ComplaintAbout(first + R"({"id": "b", "refer)"),
              HasSubstr(":3: the file is cut off in this record: not valid JSON at column 19 "
                        "(invalid string: missing closing quote)"));
  EXPECT_THAT(ComplaintAbout("[[" + std::string(kGoodLine) + "]]"),
              HasSubstr("each record must be one JSON object"));
  EXPECT_THAT(ComplaintAbout(first + kGoodLine),
              testing::ContainsRegex(":3: the id \"a\" was already used at .*:1"));
  EXPECT_THAT(ComplaintAbout("\xFF\xFE{"), HasSubstr("UTF-16"));
  EXPECT_THAT(ComplaintAbout("\n"), HasSubstr("has no pairs"));
  EXPECT_THAT(ComplaintAbout(R"({"id": "a", "reference": "r", "candidate": ")" +
                             std::string(5 << 20, 'x') + "\"}"),
              HasSubstr("the limit is 4194304"));
  EXPECT_THAT(Complaint([&] { ReadPairs({folder_.path() / "absent"}); }),
              HasSubstr("absent: No such file"));
}

TEST_F(FilesTest, GivesABatchOfManyChunksBackWholeEachTime) {
  std::string file;
  const auto code = [](int i) { return std::string(100'000, static_cast<char>('a' + i % 26)); };
  for (int i = 0; i < 50; ++i)
    file += nlohmann::json{{"id", i}, {"reference", "r"}, {"candidate", code(i)}}.dump() + "\n";
  const PairSpool pairs = ReadPairs({Write("batch.jsonl", file)}).pairs;
  for (int pass = 0; pass < 2; ++pass) {
    int count = 0;
    pairs.ForEach([&](const v1::Pair& pair) {
      EXPECT_EQ(pair.id(), std::to_string(count));
      EXPECT_TRUE(pair.candidate() == code(count++));
    });
    EXPECT_EQ(count, 50);
  }
}

TEST_F(FilesTest, PairsEachReferenceWithTheFilesBesideIt) {
  Write("relu/reference.py", "task");
  Write("relu/b.py", "second");
  Write("relu/a.py", "first");
  Write("relu/__init__.py", "");
  Write("tools/script.py", "");
  for (const auto& root : {folder_.path(), folder_.path() / "relu/"}) {
    const std::vector<v1::Pair> pairs = PairsAt({root});
    ASSERT_EQ(pairs.size(), 2);
    EXPECT_EQ(pairs[0].id(), "relu/a");
    EXPECT_EQ(pairs[0].reference(), "task");
    EXPECT_EQ(pairs[1].candidate(), "second");
  }
  EXPECT_THAT(Complaint([&] { ReadPairs({folder_.path() / "tools"}); }), HasSubstr("reference.py"));
  Write("relu/c.py", "\xE9");
  EXPECT_THAT(Complaint([&] { ReadPairs({folder_.path()}); }), HasSubstr("c.py: not UTF-8"));
}

TEST_F(FilesTest, ReadsAPolicyAndRefusesAMisspeltOne) {
  const v1::Policy policy = ReadPolicy(
      Write("policy.json", "\xEF\xBB\xBF{\"waive\": [\"EXC-02\"], \"allow_tf32\": true}"));
  EXPECT_TRUE(policy.allow_tf32());
  EXPECT_THAT(policy.waive(), testing::ElementsAre("EXC-02"));
  EXPECT_THAT(Complaint([&] { ReadPolicy(Write("policy.json", R"({"waive": ["EXC-2"]})")); }),
              HasSubstr("no check EXC-2"));
  EXPECT_THAT(Complaint([&] { ReadPolicy(Write("policy.json", R"({"wave": []})")); }),
              HasSubstr("wave"));
  EXPECT_THAT(Complaint([&] { ReadPolicy("strikt"); }), HasSubstr("contract, strict, task"));
}

}  // namespace
}  // namespace assay::cli
