// Where a thread stands, and sums over lanes. A group is a warpgroup.
#pragma once

#include "ptx/base.cuh"

namespace assay::gdn {

// Barrier 0 is SyncBlock's.
enum Barrier { kFirstGroupBarrier = 1, kCoresBarrier = 3, kScanBarrier = 4 };

GDN_DEVICE int Lane() { return ptx::Thread() % kWarpThreads; }
GDN_DEVICE int ThreadInGroup() { return ptx::Thread() % kGroupThreads; }
GDN_DEVICE int WarpInGroup() { return ThreadInGroup() / kWarpThreads; }

// The whole warp must ask.
GDN_DEVICE int Group() { return ptx::Warp() / kGroupWarps; }

GDN_DEVICE void SyncGroup() {
  ptx::SyncAt(kFirstGroupBarrier + ptx::Thread() / kGroupThreads, kGroupThreads);
}

// Over the lanes whose numbers differ only in the bits from kFrom up to, but without, kTo.
template <int kFrom, int kTo>
GDN_DEVICE float SumOverLanes(float value) {
  GDN_UNROLL
  for (int mask = kFrom; mask < kTo; mask *= 2) value += ptx::FromLaneXor(value, mask);
  return value;
}

// The sum over the lanes before this one, or with kBackwards over those after it, of those
// that SumOverLanes would take.
template <bool kBackwards, int kFrom = 1, int kTo = kWarpThreads>
GDN_DEVICE float SumOfOtherSide(float value) {
  float sum = 0;
  GDN_UNROLL
  for (int mask = kFrom; mask < kTo; mask *= 2) {
    const float other = ptx::FromLaneXor(value, mask);
    if (((Lane() & mask) == 0) == kBackwards) sum += other;
    value += other;
  }
  return sum;
}

}  // namespace assay::gdn
