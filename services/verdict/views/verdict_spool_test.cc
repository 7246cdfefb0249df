#include "verdict/views/verdict_spool.h"

#include <gtest/gtest.h>

#include <numeric>
#include <random>

namespace assay {
namespace {

TEST(VerdictSpool, GivesBackInOrderWhatCameInAnyFromMemoryOrDisk) {
  std::mt19937 random(1);
  std::vector<int64_t> positions(500);
  std::iota(positions.begin(), positions.end(), 0);
  std::ranges::shuffle(positions, random);
  positions.resize(400);
  VerdictSpool spool(/*bytes_in_memory=*/5000);
  std::map<int64_t, std::string> put;
  for (const int64_t position : positions) {
    v1::Verdict verdict;
    verdict.set_reason(put[position] =
                           std::string(random() % 4 * 500, static_cast<char>('a' + position % 26)));
    spool.Put(position, verdict);
    ASSERT_EQ(spool.At(position).reason(), verdict.reason());
  }
  std::vector<std::pair<const int64_t, std::string>> read;
  spool.ForEach([&](int64_t position, const v1::Verdict& verdict) {
    read.emplace_back(position, verdict.reason());
  });
  EXPECT_TRUE(std::ranges::equal(read, put));
}

}  // namespace
}  // namespace assay
