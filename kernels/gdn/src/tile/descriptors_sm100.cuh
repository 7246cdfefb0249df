// How tcgen05.mma is told its operands and its shape.
#pragma once

#include "tile/tile.cuh"

namespace assay::gdn {

// The fields lie as on Hopper. The swizzle has a third, lower bit, and bit 46 is the version.
template <typename AnyTileOperand>
constexpr GDN_ANYWHERE uint64_t Sm100Descriptor(AnyTileOperand operand, int step) {
  return operand.Descriptor(step) | uint64_t{1} << 46;
}

// For a K-major A of 64 rows, and sums in fp32.
template <typename Element, typename B>
constexpr GDN_ANYWHERE uint32_t Sm100Instruction() {
  constexpr uint32_t kFloatSums = 1 << 4;
  constexpr uint32_t kFormat = std::is_same_v<Element, Half> ? 0 : 1;
  constexpr uint32_t kTransposeB = B::kMnMajor ? 1 : 0;
  return kFloatSums | kFormat << 7 | kFormat << 10 | kTransposeB << 16 | B::kOuterSize / 8 << 17 |
         kChunk / 16 << 24;
}

}  // namespace assay::gdn
