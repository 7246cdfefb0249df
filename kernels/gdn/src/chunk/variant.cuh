// What is fixed when a kernel is compiled.
#pragma once

#include "problem.h"
#include "ptx/base.cuh"

namespace assay::gdn {

template <typename ElementType, int kTiles, bool kHasChannelDecay, bool kHasDeltaRule,
          bool kIsPartOfWide = false>
struct Variant {
  using Element = ElementType;
  static constexpr int kKeyTiles = kTiles;
  static constexpr int kKeyWidth = kTiles * kChunk;
  static constexpr bool kChannelDecay = kHasChannelDecay;
  static constexpr bool kDelta = kHasDeltaRule;
  static constexpr bool kScalesLoss = std::is_same_v<Element, Half>;
  static constexpr bool kSplitsBeta = std::is_same_v<Element, Half> && kDelta;
  static constexpr bool kBoosts = kSplitsBeta && !kChannelDecay;
  // In Problem::operands.
  static constexpr int kOperands = kDelta ? 3 : 2;

  // Only the delta rule ties a state's key channels together, and only in the scans.
  static constexpr bool kWide = kTiles > kPartTiles;
  static constexpr bool kIsPart = kIsPartOfWide;
  using Part = Variant<Element, kWide ? kPartTiles : kTiles, kChannelDecay, kDelta, kWide>;
  static constexpr int kStateTiles = kIsPart ? kMostKeyTiles : kTiles;
};

// Of Factors or TokenValues.
template <typename Kind, typename Values>
GDN_DEVICE float Weakness(const Values& values) {
  return Kind::kSplitsBeta ? values.weakness : 1;
}

enum DecayedOperand { kDecayedQuery, kDecayedKey, kDecayedErase };

// A member of shared memory that only some variants have.
struct Absent {};
template <bool kPresent, typename Member>
using OnlyIf = std::conditional_t<kPresent, Member, Absent>;

}  // namespace assay::gdn
