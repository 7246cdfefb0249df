// Matrices of 64 rows in the registers of a group, laid out as a wgmma accumulator.
#pragma once

#include "tile/pair.cuh"
#include "tile/threads.cuh"
#include "tile/tile.cuh"

namespace assay::gdn {

// A thread has two rows, and its pair i lies in row i % 2 of them.
GDN_DEVICE int RowOf(int pair) { return 16 * WarpInGroup() + Lane() / 4 + 8 * (pair % 2); }
GDN_DEVICE int ColumnOf(int pair) { return 8 * (pair / 2) + 2 * (Lane() % 4); }

GDN_DEVICE float SumOfRow(float own_part) { return SumOverLanes<1, 4>(own_part); }
GDN_DEVICE bool LeadsRow() { return Lane() % 4 == 0; }

// Over the warp's 16 rows.
GDN_DEVICE Pair SumOfColumns(Pair own_part) {
  return {SumOverLanes<4, kWarpThreads>(own_part.x), SumOverLanes<4, kWarpThreads>(own_part.y)};
}
GDN_DEVICE bool LeadsColumns() { return Lane() < 4; }

template <int kWidth = kChunk>
struct Fragment {
  static constexpr int kPairs = kWidth / 4;

  GDN_DEVICE Pair& operator[](int pair) { return pairs[pair]; }
  GDN_DEVICE Pair operator[](int pair) const { return pairs[pair]; }

  Pair pairs[kPairs];
};

// Over the warp's 16 rows, for each of a thread's eight pairs of columns. The lanes share out the
// results: this one gets columns 2 * lane and the next.
GDN_DEVICE Pair SumsOfAllColumns(Pair (&own_parts)[8]) {
  GDN_UNROLL
  for (int half = 4; half > 0; half /= 2) {
    const bool is_high = (Lane() & 4 * half) != 0;
    GDN_UNROLL
    for (int low = 0; low < 4; ++low) {
      if (low >= half) continue;
      const Pair first = own_parts[low];
      const Pair second = own_parts[low + half];
      const Pair given = is_high ? first : second;
      own_parts[low] = (is_high ? second : first) + Pair{ptx::FromLaneXor(given.x, 4 * half),
                                                         ptx::FromLaneXor(given.y, 4 * half)};
    }
  }
  return own_parts[0];
}

// For a loop that unpacks these each time round: unpacked for good, they would not fit.
template <int kCount>
GDN_DEVICE void KeepPacked(Words (&pieces)[kCount]) {
  GDN_UNROLL
  for (int word = 0; word < 4 * kCount; ++word) ptx::Pin(pieces[word / 4].at[word % 4]);
}

// Rounded to 16 bits. Each step is also the A operand of one MMA instruction.
template <typename Element, int kWidth = kChunk>
struct Rounded {
  static constexpr int kPairs = kWidth / 4;

  GDN_DEVICE uint32_t& Word(int pair) { return steps[pair / 4].at[pair % 4]; }
  GDN_DEVICE uint32_t Word(int pair) const { return steps[pair / 4].at[pair % 4]; }
  GDN_DEVICE Pair operator[](int pair) const { return ptx::Unpack<Element>(Word(pair)); }

  Words steps[kWidth / kStep];
};

template <int kWidth = kChunk, typename Function>
GDN_DEVICE void ForEachPair(const Function& visit) {
  GDN_UNROLL
  for (int pair = 0; pair < kWidth / 4; ++pair) visit(pair);
}

template <int kWidth = kChunk, typename Function>
GDN_DEVICE Fragment<kWidth> Compute(const Function& pair_at) {
  Fragment<kWidth> fragment;
  ForEachPair<kWidth>([&](int pair) { fragment[pair] = pair_at(pair); });
  return fragment;
}

template <typename Element, int kWidth = kChunk, typename Function>
GDN_DEVICE Rounded<Element, kWidth> Round(const Function& pair_at) {
  Rounded<Element, kWidth> rounded;
  ForEachPair<kWidth>([&](int pair) { rounded.Word(pair) = ptx::Pack<Element>(pair_at(pair)); });
  return rounded;
}

// Selects, since what it drops may be infinite.
GDN_DEVICE Pair BelowDiagonal(int pair, Pair values, int diagonals_kept = 0) {
  // One register serves all pairs.
  const int end = RowOf(0) - ColumnOf(0) + diagonals_kept;
  const int own = 8 * (pair / 2 - pair % 2);
  return {own < end ? values.x : 0, own + 1 < end ? values.y : 0};
}
GDN_DEVICE Pair UpToDiagonal(int pair, Pair values) { return BelowDiagonal(pair, values, 1); }

// Of a thread's two rows. It is right only in the threads that WriteDiagonal takes it from.
GDN_DEVICE Pair DiagonalOf(const Fragment<>& matrix) {
  const bool is_odd = Lane() / 4 % 2 == 1;
  Pair diagonal{};
  GDN_UNROLL
  for (int warp = 0; warp < kGroupWarps; ++warp) {
    const Pair upper = matrix[4 * warp];
    const Pair lower = matrix[4 * warp + 3];
    diagonal.x = Select(warp == WarpInGroup(), Select(is_odd, upper.y, upper.x), diagonal.x);
    diagonal.y = Select(warp == WarpInGroup(), Select(is_odd, lower.y, lower.x), diagonal.y);
  }
  return diagonal;
}

GDN_DEVICE void WriteDiagonal(float (&to)[kChunk], Pair diagonal) {
  if (Lane() % 4 != Lane() / 8) return;
  to[RowOf(0)] = diagonal.x;
  to[RowOf(1)] = diagonal.y;
}

// Sixteen columns of the warp's rows, from column `column` of the tile or of its transpose.
template <bool kTranspose, typename AnyTile>
GDN_DEVICE auto* MatrixRowOf(AnyTile& tile, int column) {
  const int matrix = Lane() / 8;
  const int first_row = 16 * WarpInGroup() + 8 * (matrix % 2);
  const int first_column = column + 8 * (matrix / 2);
  return kTranspose ? tile.At(first_column + Lane() % 8, first_row)
                    : tile.At(first_row + Lane() % 8, first_column);
}

template <typename Element, bool kTranspose = false, int kWidth = kChunk>
GDN_DEVICE Rounded<Element, kWidth> ReadTile(const Tile& tile, int first_column = 0) {
  Rounded<Element, kWidth> rounded;
  GDN_UNROLL
  for (int step = 0; step < kWidth / kStep; ++step) {
    rounded.steps[step] =
        ptx::LoadMatrices<kTranspose>(MatrixRowOf<kTranspose>(tile, first_column + step * kStep));
  }
  return rounded;
}

// A warp writes only what it would read, so it needs no barrier to replace that.
template <bool kTranspose = false, typename Element, int kWidth, int kTileWidth>
GDN_DEVICE void WriteTile(TileOf<kTileWidth>& tile, const Rounded<Element, kWidth>& rounded,
                          int first_column = 0) {
  ptx::SyncWarp();
  GDN_UNROLL
  for (int step = 0; step < kWidth / kStep; ++step) {
    ptx::StoreMatrices<kTranspose>(MatrixRowOf<kTranspose>(tile, first_column + step * kStep),
                                   rounded.steps[step]);
  }
}

}  // namespace assay::gdn
