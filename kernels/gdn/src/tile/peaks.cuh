// For the powers of two that keep operands within fp16's range.
#pragma once

#include "ptx/base.cuh"

namespace assay::gdn {

// A NaN is passed over. It reaches the results anyway.
GDN_DEVICE float Peak(float peak, float value) {
  const float size = value < 0 ? -value : value;
  return size > peak ? size : peak;
}

GDN_DEVICE float PeakOfWarp(float peak) {
  GDN_UNROLL
  for (int mask = 1; mask < kWarpThreads; mask *= 2)
    peak = Peak(peak, ptx::FromLaneXor(peak, mask));
  return peak;
}

inline constexpr int kExponentBias = 127;

GDN_DEVICE int ExponentOf(float peak) {
  return static_cast<int>(ptx::BitsOf(peak) >> 23) - kExponentBias;
}

GDN_DEVICE float PowerOfTwo(int exponent) {
  return ptx::FloatOf(static_cast<uint32_t>(kExponentBias + exponent) << 23);
}

}  // namespace assay::gdn
