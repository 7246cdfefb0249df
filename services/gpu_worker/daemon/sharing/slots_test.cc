#include "gpu_worker/daemon/sharing/slots.h"

#include <gtest/gtest.h>

namespace assay::worker {
namespace {

constexpr int64_t kGib = int64_t{1} << 30;

TEST(SlotsTest, TheScarcestResourceDecides) {
  EXPECT_EQ(SlotsOnCard({.cores = 4, .memory_bytes = 128 * kGib}, 1, 80 * kGib), 7);
  EXPECT_EQ(SlotsOnCard({.cores = 16, .memory_bytes = 32 * kGib}, 1, 80 * kGib), 8);
  EXPECT_EQ(SlotsOnCard({.cores = 16, .memory_bytes = 128 * kGib}, 1, 16 * kGib), 5);
  EXPECT_EQ(SlotsOnCpu({.cores = 4, .memory_bytes = 128 * kGib}), 4);
  EXPECT_EQ(SlotsOnCpu({.cores = 16, .memory_bytes = 9 * kGib}), 2);
}

TEST(SlotsTest, CardsShareTheHost) {
  EXPECT_EQ(SlotsOnCard({.cores = 64, .memory_bytes = 1024 * kGib}, 8, 80 * kGib), 14);
}

TEST(SlotsTest, ThereIsAlwaysOneAndNeverOver28) {
  EXPECT_EQ(SlotsOnCard({.cores = 1, .memory_bytes = kGib}, 8, kGib), 1);
  EXPECT_EQ(SlotsOnCard({.cores = 256, .memory_bytes = 2048 * kGib}, 1, 141 * kGib), 28);
}

}  // namespace
}  // namespace assay::worker
