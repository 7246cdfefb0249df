// Where the tensor cores look for an element, by the bits of a shared-memory descriptor. This
// follows the PTX manual's canonical layouts, and shares nothing with tile/tile.cuh.
#pragma once

#include "ptx/base.cuh"

namespace assay::gdn::model {

struct SharedOperand {
  // Both chips keep these three fields in the same bits, but encode the swizzle differently.
  static GDN_ANYWHERE SharedOperand Decode(uint64_t descriptor, uint32_t swizzle_bytes,
                                           bool mn_major) {
    const auto bytes_at = [&](int bit) {
      return static_cast<uint32_t>(descriptor >> bit & 0x3fff) << 4;
    };
    return {bytes_at(0), bytes_at(16), bytes_at(32), swizzle_bytes, mn_major};
  }

  // `outer` counts along M or N, and `depth` along K. Elements have two bytes.
  GDN_ANYWHERE uint32_t AddressOf(uint32_t outer, uint32_t depth) const {
    const uint32_t width = swizzle / 2;
    const uint32_t linear =
        start + (mn_major ? outer / width * leading + outer % width * 2 + depth / 8 * stride +
                                depth % 8 * swizzle
                          : outer / 8 * stride + outer % 8 * swizzle + depth * 2);
    return linear ^ (linear >> 7 & (swizzle / 16 - 1)) << 4;
  }

  uint32_t start;
  uint32_t leading;
  uint32_t stride;
  uint32_t swizzle;
  bool mn_major;
};

}  // namespace assay::gdn::model
