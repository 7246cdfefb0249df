#include "cli/text/words.h"

#include <gmock/gmock.h>

namespace assay::cli {
namespace {

TEST(NearMatches, AreTyposAndNamesThatHoldWhatWasTyped) {
  const std::vector<std::string> names{"relu/sound", "relu/drops_nan", "softmax/sound", "scan"};
  EXPECT_THAT(NearMatches("relu/drop_nan", names), testing::ElementsAre("relu/drops_nan"));
  EXPECT_THAT(NearMatches("Sound", names), testing::ElementsAre("relu/sound", "softmax/sound"));
  EXPECT_THAT(NearMatches("matmul", names), testing::IsEmpty());
}

}  // namespace
}  // namespace assay::cli
