// A chunk's strictly lower triangular products in fp32, and the inverse of I + A.
#pragma once

#include "tile/transfer.cuh"

namespace assay::gdn {

struct alignas(16) Triangle {
  // Rows eight apart are neighbours, so that those of a lane's two pairs are read at once.
  GDN_DEVICE float& At(int row, int column) {
    return columns[column][row / 16 * 16 + row % 8 * 2 + row / 8 % 2];
  }

  // A fragment's pairs `pair`, which is even, and the next.
  GDN_DEVICE void Write(int pair, Pair upper, Pair lower) {
    PairAt(&At(RowOf(pair), ColumnOf(pair)), 0) = {upper.x, lower.x};
    PairAt(&At(RowOf(pair), ColumnOf(pair) + 1), 0) = {upper.y, lower.y};
  }

  // T's transpose, for a group, through a tile that is free.
  template <typename Element>
  GDN_DEVICE void StoreInverse(Bits* packed, Tile& scratch) {
    WriteTile(scratch, Inverse<Element>());
    SyncGroup();
    // Keys that are alike, with a beta over 1.
    if (At(1, 0) * At(1, 0) > 1) {
      if (WarpInGroup() == 0) Balance<Element>(scratch);
      SyncGroup();
    }
    StorePacked<kGroupThreads>(packed, scratch);
  }

  // With such keys the rows of R share a large part, which each has as its key resembles the first,
  // and which would magnify T's roundings. So one warp solves T's first column again, to make T
  // exact on that part. A lane has two tokens.
  template <typename Element>
  GDN_DEVICE void Balance(Tile& inverse) {
    const int own = 2 * Lane();
    const auto entries = [&](int column) {
      return &inverse.At(column, own / kPiece * kPiece)->at[Lane() % 4];
    };
    const auto below = [&](int column) {
      return Pair{own > column ? At(own, column) : 0, own + 1 > column ? At(own + 1, column) : 0};
    };
    const float unit = 1 / At(1, 0);
    Pair by_others{};
    GDN_ROLLED
    for (int column = 1; column < kChunk; ++column)
      by_others += ptx::Unpack<Element>(*entries(column)) * (At(column, 0) * unit);
    Pair rest = below(0) * unit + Pair{Select(own == 0, 1, 0), 0};
    uint32_t first = 0;
    GDN_ROLLED
    for (int token = 0; token < kChunk; ++token) {
      first = ptx::Pack<Element>(rest - by_others);
      const Pair solved = ptx::Unpack<Element>(first) + by_others;
      rest = rest - below(token) * ptx::FromLane(token % 2 == 0 ? solved.x : solved.y, token / 2);
    }
    *entries(0) = first;
  }

  // By substitution. Each entry is rounded before later ones are solved
  // from it, so they make up for its error. Rounded afterwards, the errors of alike keys would add
  // up.
  template <typename Element>
  GDN_DEVICE Rounded<Element> Inverse() {
    Fragment<> rest = Compute([](int pair) {
      return Pair{Select(ColumnOf(pair) == RowOf(pair), 1, 0),
                  Select(ColumnOf(pair) + 1 == RowOf(pair), 1, 0)};
    });
    Rounded<Element> solved{};
    const int warp = ptx::Warp() % kGroupWarps;
    Unrolled<kSteps>([&](int step) {
      // A warp's rows start with zeros.
      if (step < warp) return;
      Unrolled<kStep / 2>([&](int turn) {
        const int column = step * kStep + 2 * turn;
        const Pair even = Eliminate<Element>(rest, column);
        const Pair odd = Eliminate<Element>(rest, column + 1);
        if (Lane() % 4 != turn % 4) return;
        solved.Word(column / 8 * 2) = ptx::Pack<Element>({even.x, odd.x});
        solved.Word(column / 8 * 2 + 1) = ptx::Pack<Element>({even.y, odd.y});
      });
    });
    return solved;
  }

  // Returns the column's entries in the thread's two rows. It spoils earlier entries of `rest`.
  template <typename Element>
  GDN_DEVICE Pair Eliminate(Fragment<>& rest, int column) {
    const int block = column / 8;
    const Pair upper = rest[2 * block];
    const Pair lower = rest[2 * block + 1];
    const uint32_t own =
        ptx::Pack<Element>(column % 2 == 0 ? Pair{upper.x, lower.x} : Pair{upper.y, lower.y});
    const Pair known = ptx::Unpack<Element>(
        ptx::BitsOf(ptx::FromLane(ptx::FloatOf(own), Lane() / 4 * 4 + column % 8 / 2)));
    Unrolled<kSteps>([&](int step) {
      if (step < column / kStep) return;
      const Four a = *reinterpret_cast<Four*>(&At(step * kStep, column) + Lane() % 4 * 4);
      Unrolled<4>([&](int next) {
        const int pair = 4 * step + next;
        if (pair >= 2 * block)
          rest[pair] = rest[pair] - Pair{a.at[next / 2], a.at[next / 2 + 2]} *
                                        (next % 2 == 0 ? known.x : known.y);
      });
    });
    return known;
  }

  // The padding lets a fragment be written without bank conflicts.
  float columns[kChunk][kChunk + 4];
};

}  // namespace assay::gdn
