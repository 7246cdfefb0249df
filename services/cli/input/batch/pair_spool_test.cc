#include "cli/input/batch/pair_spool.h"

#include <gtest/gtest.h>

namespace assay::cli {
namespace {

TEST(PairSpoolTest, GivesABatchOfManyChunksBackWholeEachTime) {
  const auto code = [](int i) { return std::string(100'000, static_cast<char>('a' + i % 26)); };
  PairSpool pairs;
  for (int i = 0; i < 50; ++i) {
    v1::Pair pair;
    pair.set_candidate(code(i));
    pairs.Add(pair);
  }
  for (int pass = 0; pass < 2; ++pass) {
    int count = 0;
    pairs.ForEach([&](const v1::Pair& pair) { EXPECT_TRUE(pair.candidate() == code(count++)); });
    EXPECT_EQ(count, 50);
  }
}

}  // namespace
}  // namespace assay::cli
