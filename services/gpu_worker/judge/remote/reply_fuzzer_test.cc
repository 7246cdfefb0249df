#include "gpu_worker/judge/remote/reply_fuzzer.h"

#include <gtest/gtest.h>

namespace assay::runner::fuzz {
namespace {

// A seed that the reader turned away early would leave the fuzzer nothing to explore.
TEST(ReplyFuzzer, FirstSeedIsReadToItsEnd) {
  const std::vector<verify::Reply> replies = Play(Seeds().front());
  ASSERT_EQ(replies.size(), 3);
  EXPECT_EQ(replies[0].weights.size(), 1);
  EXPECT_EQ(replies[1].launches.size(), 1);
  EXPECT_TRUE(replies[2].outputs.at(2).value.is_meta());
}

TEST(ReplyFuzzer, SeedsAndTheirMutationsBreakNoPromise) {
  std::minstd_rand random(1);
  for (const std::string& seed : Seeds()) {
    EXPECT_FALSE(Play(seed).empty()) << seed;
    for (int round = 0; round < 300; ++round) {
      std::string input = MutateValue(seed, random);
      if (round % 4 == 0) input[random() % input.size()] = static_cast<char>(random());
      ASSERT_NO_THROW(Play(input)) << input;
    }
  }
}

}  // namespace
}  // namespace assay::runner::fuzz
