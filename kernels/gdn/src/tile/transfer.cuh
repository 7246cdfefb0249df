// Moves tiles between global and shared memory. kThreads neighbouring threads share a transfer.
#pragma once

#include "tile/fragment.cuh"

namespace assay::gdn {

inline constexpr int kTileElements = kChunk * kChunk;

// A column of Rows, from some row down. With a constant `row` an address costs one instruction.
template <typename Value>
struct Strip {
  GDN_DEVICE bool Has(int row) const { return row < count; }
  GDN_DEVICE Value* At(int row) const { return first + row * stride; }

  GDN_DEVICE Words Read(int row) const {
    return Has(row) ? *reinterpret_cast<const Words*>(At(row)) : Words{};
  }
  GDN_DEVICE void Write(int row, const Words& piece) const {
    if (Has(row)) *reinterpret_cast<Words*>(At(row)) = piece;
  }

  Value* first;
  int stride;
  int count;
};

// The tokens of one chunk and head. Whatever lies outside reads as zero and is not written.
template <typename Value>
struct Rows {
  GDN_DEVICE Strip<Value> From(int row, int column) const {
    return {ptx::Opaque(first + (row * stride + column)), stride, column < width ? count - row : 0};
  }
  GDN_DEVICE Rows Beyond(int columns) const {
    return {first + columns, stride, count, width - columns};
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

  static GDN_DEVICE int Row(int piece) { return ptx::Thread() % kThreads / 8 + Down(piece); }
  static GDN_DEVICE int Column() { return ptx::Thread() % 8 * kPiece; }

  // The rows between a thread's first piece and this one. The swizzle is the same in both.
  static constexpr GDN_ANYWHERE int Down(int piece) { return piece * kThreads / 8; }

  template <typename Value>
  static GDN_DEVICE Strip<Value> StripOf(const Rows<Value>& rows, int first_column) {
    return rows.From(Row(0), first_column + Column());
  }

  template <typename AnyTile>
  static GDN_DEVICE auto* PieceOf(AnyTile& tile, int piece) {
    return tile.At(Row(0), Column()) + Down(piece) * Tile::kRowPieces;
  }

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
  const Strip<Value> strip = Own::StripOf(rows, first_column);
  Unrolled<Own::kEach>([&](int piece) {
    const int down = Own::Down(piece);
    ptx::CopyAsync(Own::PieceOf(tile, piece), strip.At(down), strip.Has(down));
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
  const Strip<Bits> strip = Own::StripOf(rows, first_column);
  Words pieces[Own::kEach];
  Unrolled<Own::kEach>([&](int piece) { pieces[piece] = *Own::PieceOf(tile, piece); });
  Unrolled<Own::kEach>([&](int piece) { strip.Write(Own::Down(piece), pieces[piece]); });
}

// A packed tile is 64 whole rows, one after another. Copies run at full speed only if each 128
// bytes of global memory are one row of shared memory.
GDN_DEVICE int PackedIndex(int row, int column) { return row * kChunk + column; }

template <typename Value>
GDN_DEVICE Rows<Value> PackedRows(Value* packed) {
  return {packed, kChunk, kChunk, kChunk};
}

template <int kThreads>
GDN_DEVICE void StorePacked(Bits* packed, const Tile& tile) {
  StoreRows<kThreads>(PackedRows(packed), 0, tile);
}

template <int kThreads>
GDN_DEVICE void FetchPacked(Tile& tile, const Bits* packed) {
  FetchRows<kThreads>(tile, PackedRows(packed), 0);
}

// For a group, through a tile that is free.
template <typename Element>
GDN_DEVICE void StorePacked(Bits* packed, const Rounded<Element>& rounded, Tile& scratch) {
  WriteTile(scratch, rounded);
  SyncGroup();
  StorePacked<kGroupThreads>(packed, scratch);
}

template <int kThreads, int kTiles>
GDN_DEVICE void FetchPacked(Tile (&tiles)[kTiles], const Bits* packed) {
  Unrolled<kTiles>(
      [&](int tile) { FetchPacked<kThreads>(tiles[tile], packed + tile * kTileElements); });
}

// An image is a tile's bytes as they lie in shared memory, so that one bulk copy brings it back. A
// thread reads the pieces that FetchRows has it write.
template <int kThreads, bool kForLater>
GDN_DEVICE void StoreImage(Bits* image, const Tile& tile) {
  using Own = Pieces<kThreads>;
  Words* first =
      ptx::Opaque(reinterpret_cast<Words*>(image) + Tile::IndexOf(Own::Row(0), Own::Column()));
  Words pieces[Own::kEach];
  Unrolled<Own::kEach>([&](int piece) { pieces[piece] = *Own::PieceOf(tile, piece); });
  Unrolled<Own::kEach>([&](int piece) {
    Words* to = first + Own::Down(piece) * Tile::kRowPieces;
    if (kForLater) return ptx::StoreForLater(to, pieces[piece]);
    *to = pieces[piece];
  });
}

template <int kThreads, typename Value>
GDN_DEVICE void PrefetchRows(const Rows<Value>& rows) {
  constexpr int kLine = 128 / sizeof(Value);
  constexpr int kInRow = kThreads / kChunk;
  const int row = ptx::Thread() / kInRow;
  if (row >= rows.count) return;
  GDN_ROLLED
  for (int column = ptx::Thread() % kInRow * kLine; column < rows.width; column += kInRow * kLine)
    ptx::Prefetch(rows.first + (row * rows.stride + column));
}

// Of a small structure, a piece for each thread.
template <int kThreads, typename Whole>
GDN_DEVICE void FetchWhole(Whole& to, const Whole& from) {
  constexpr int kBytes = sizeof(Whole);
  constexpr int kCount = kBytes / sizeof(Words);
  static_assert(kCount <= kThreads);
  const int piece = ptx::Thread() % kThreads;
  if (piece >= kCount) return;
  ptx::CopyAsync(reinterpret_cast<Words*>(&to) + piece,
                 reinterpret_cast<const Words*>(&from) + piece, true);
}

// After a barrier that follows this, every thread and the tensor cores see what was fetched in all
// but the last kPending commits.
template <int kPending = 0>
GDN_DEVICE void FinishFetching() {
  ptx::WaitForCopies<kPending>();
  ptx::FenceAsyncProxy();
}

}  // namespace assay::gdn
