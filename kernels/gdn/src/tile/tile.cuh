// Matrices in shared memory, laid out as the tensor cores of both chips read them.
#pragma once

#include "problem.h"
#include "ptx/base.cuh"

namespace assay::gdn {

// The elements in 16 bytes, which is the unit of every copy.
inline constexpr int kPiece = 8;
// The depth of one MMA instruction.
inline constexpr int kStep = 16;
inline constexpr int kSteps = kChunk / kStep;

// 64 rows, each as long as the swizzle: 128 bytes, or 64.
template <int kWidth>
struct alignas(1024) TileOf {
  static_assert(kWidth == 64 || kWidth == 32);
  static constexpr int kRowPieces = kWidth / kPiece;
  static constexpr int kRowBytes = kWidth * sizeof(Bits);

  static constexpr GDN_ANYWHERE int IndexOf(int row, int column) {
    const int swizzle = (row * kRowPieces / 8) % kRowPieces;
    return row * kRowPieces + ((column / kPiece) ^ swizzle);
  }

  GDN_DEVICE Words* At(int row, int column) { return pieces + IndexOf(row, column); }
  GDN_DEVICE const Words* At(int row, int column) const { return pieces + IndexOf(row, column); }

  Words pieces[kChunk * kRowPieces];
};

using Tile = TileOf<kChunk>;

// A tile as an operand. It is K-major if the sum runs along its rows.
template <int kWidth, bool kIsMnMajor>
struct TileOperand {
  static constexpr bool kMnMajor = kIsMnMajor;
  static constexpr int kRowBytes = TileOf<kWidth>::kRowBytes;
  static constexpr int kOuterSize = kMnMajor ? kWidth : kChunk;
  static_assert(kMnMajor || kWidth == kChunk, "every product sums over 64");

  // For wgmma. The leading offset is unused, since no operand is wider than its swizzle.
  constexpr GDN_ANYWHERE uint64_t Descriptor(int step) const {
    constexpr uint64_t kEightRows = 8 * kRowBytes;
    constexpr uint64_t kSwizzle = kRowBytes == 128 ? 1 : 2;
    constexpr uint32_t kLeading = kMnMajor ? 0 : 1;
    constexpr uint64_t kHigh = (kEightRows >> 4 << 32) | (kSwizzle << 62);
    constexpr uint32_t kStepBytes = kStep * (kMnMajor ? kRowBytes : sizeof(Bits));
    // Outside a cluster an address fits its field, so each step costs one addition.
    return kHigh | ((address >> 4) + ((kLeading << 16) + step * (kStepBytes >> 4)));
  }

  uint32_t address;
};

// For A, and for a B that is to be transposed.
GDN_DEVICE TileOperand<kChunk, false> SumAlongRows(const Tile& tile) {
  return {ptx::SharedAddress(&tile)};
}

// For a B that is taken as it is stored.
template <int kWidth>
GDN_DEVICE TileOperand<kWidth, true> SumDownColumns(const TileOf<kWidth>& tile) {
  return {ptx::SharedAddress(&tile)};
}

}  // namespace assay::gdn
