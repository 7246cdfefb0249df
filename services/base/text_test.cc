#include "base/text.h"

#include <gtest/gtest.h>

namespace assay {
namespace {

TEST(Text, ClipsBetweenCharacters) {
  EXPECT_EQ(Clipped("ééééé", 5), "ééééé");
  EXPECT_EQ(Clipped("éééééé", 5), "éé...");
}

}  // namespace
}  // namespace assay
