// A chunk's strictly lower triangular products in fp32, and the inverse of I + A.
#pragma once

#include "tile/transfer.cuh"

namespace assay::gdn {

struct alignas(16) Triangle {
  GDN_DEVICE float& At(int row, int column) { return columns[column][row]; }

  // For the first group, through a tile that is free. It stores T's transpose.
  template <typename Element>
  GDN_DEVICE void StoreInverse(Bits* packed, Tile& scratch) const {
    if (ptx::Thread() < kChunk) Solve<Element>(ptx::Thread(), scratch);
    SyncGroup();
    StorePacked<kGroupThreads>(packed, scratch);
  }

  // One column of T, by substitution. Each entry is rounded before later ones are solved from it,
  // so they make up for its error. Rounded afterwards, the errors of alike keys would add up.
  template <typename Element>
  GDN_DEVICE void Solve(int own, Tile& transposed) const {
    float solved[kChunk];
    Unrolled<kChunk>([&](int row) { solved[row] = row == own ? 1 : 0; });
    GDN_UNROLL
    for (int column = 0; column < kChunk; ++column) {
      solved[column] = ptx::Unpack<Element>(ptx::Pack<Element>(Both(solved[column]))).x;
      GDN_UNROLL
      for (int row = 0; row < kChunk; ++row) {
        if (row > column) solved[row] -= columns[column][row] * solved[column];
      }
    }
    Unrolled<kChunk / kPiece>([&](int piece) {
      const float* values = solved + piece * kPiece;
      *transposed.At(own, piece * kPiece) = RoundPiece<Element>([&](int word) {
        return Pair{values[2 * word], values[2 * word + 1]};
      });
    });
  }

  // The padding lets a fragment be written without bank conflicts.
  float columns[kChunk][kChunk + 4];
};

}  // namespace assay::gdn
