// Moves tiles between global and shared memory. kThreads neighbouring threads share a transfer.
#pragma once

#include "tile/fragment.cuh"

namespace assay::gdn {

inline constexpr int kTileElements = kChunk * kChunk;

// The tokens of one chunk and head. Whatever lies outside reads as zero and is not written.
template <typename Value>
struct Rows {
  GDN_DEVICE bool Has(int row, int column) const { return row < count && column < width; }
  GDN_DEVICE Value* At(int row, int column) const { return first + row * stride + column; }

  GDN_DEVICE Words Read(int row, int column) const {
    return Has(row, column) ? *reinterpret_cast<const Words*>(At(row, column)) : Words{};
  }
  GDN_DEVICE void Write(int row, int column, const Words& piece) const {
    if (Has(row, column)) *reinterpret_cast<Words*>(At(row, column)) = piece;
  }

  Value* first;
  int stride;
  int count;
  int width;
};

// Eight neighbouring lanes share a row of a tile, and a thread keeps to one column.
template <int kThreads>
struct Pieces {
  static constexpr int kEach = kTileElements / kPiece / kThreads;

  static GDN_DEVICE int Row(int piece) {
    return ptx::Thread() % kThreads / 8 + piece * kThreads / 8;
  }
  static GDN_DEVICE int Column() { return ptx::Thread() % 8 * kPiece; }
  static GDN_DEVICE float SumOfRow(float own_part) { return SumOverLanes<1, 8>(own_part); }
  static GDN_DEVICE bool LeadsRow() { return ptx::Thread() % 8 == 0; }
};

// Calls `visit` with 0 to kCount - 1, which stay constants, so that arrays stay in registers.
template <int kCount, typename Function>
GDN_DEVICE void Unrolled(const Function& visit) {
  GDN_UNROLL
  for (int index = 0; index < kCount; ++index) visit(index);
}

template <typename Element, typename Function>
GDN_DEVICE Words RoundPiece(const Function& pair_at) {
  Words piece;
  Unrolled<4>([&](int word) { piece.at[word] = ptx::Pack<Element>(pair_at(word)); });
  return piece;
}

template <typename Element>
GDN_DEVICE float Dot(const Words& left, const Words& right) {
  Pair sum{};
  Unrolled<4>([&](int word) {
    sum += ptx::Unpack<Element>(left.at[word]) * ptx::Unpack<Element>(right.at[word]);
  });
  return Sum(sum);
}

template <int kThreads, typename Value>
GDN_DEVICE void FetchRows(Tile& tile, const Rows<Value>& rows, int first_column) {
  using Own = Pieces<kThreads>;
  const int column = first_column + Own::Column();
  Unrolled<Own::kEach>([&](int piece) {
    const int row = Own::Row(piece);
    const bool is_real = rows.Has(row, column);
    ptx::CopyAsync(tile.At(row, Own::Column()), is_real ? rows.At(row, column) : rows.first,
                   is_real);
  });
}

template <int kThreads, int kTiles, typename Value>
GDN_DEVICE void FetchRows(Tile (&tiles)[kTiles], const Rows<Value>& rows) {
  Unrolled<kTiles>([&](int tile) { FetchRows<kThreads>(tiles[tile], rows, tile * kChunk); });
}

// A thread reads the pieces that FetchRows has it write.
template <int kThreads>
GDN_DEVICE void StoreRows(const Rows<Bits>& rows, int first_column, const Tile& tile) {
  using Own = Pieces<kThreads>;
  Unrolled<Own::kEach>([&](int piece) {
    const int row = Own::Row(piece);
    rows.Write(row, first_column + Own::Column(), *tile.At(row, Own::Column()));
  });
}

// A packed tile is a row-major grid of row-major 8 x 8 blocks. A warp can write one straight from
// its registers, 128 adjacent bytes at a time.
GDN_DEVICE int PackedIndex(int row, int column) {
  return (row / 8 * 8 + column / 8) * 64 + row % 8 * 8 + column % 8;
}

template <typename Element>
GDN_DEVICE void StorePacked(Bits* packed, const Rounded<Element>& rounded) {
  auto* own = reinterpret_cast<uint32_t*>(packed + PackedIndex(RowOf(0), ColumnOf(0)));
  ForEachPair(
      [&](int pair) { own[PackedIndex(pair % 2 * 8, pair / 2 * 8) / 2] = rounded.Word(pair); });
}

template <int kThreads>
GDN_DEVICE void FetchPacked(Tile& tile, const Bits* packed) {
  Unrolled<Pieces<kThreads>::kEach>([&](int own) {
    const int piece = ptx::Thread() % kThreads + own * kThreads;
    ptx::CopyAsync(tile.At(piece / 64 * 8 + piece % 8, piece / 8 % 8 * kPiece),
                   packed + piece * kPiece, true);
  });
}

template <int kThreads, int kTiles>
GDN_DEVICE void FetchPacked(Tile (&tiles)[kTiles], const Bits* packed) {
  Unrolled<kTiles>(
      [&](int tile) { FetchPacked<kThreads>(tiles[tile], packed + tile * kTileElements); });
}

// After a barrier that follows this, every thread and the tensor cores see what was fetched in all
// but the last kPending commits.
template <int kPending = 0>
GDN_DEVICE void FinishFetching() {
  ptx::WaitForCopies<kPending>();
  ptx::FenceAsyncProxy();
}

}  // namespace assay::gdn
