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

  // T's transpose, by substitution, for a group. Each entry is rounded before later ones are solved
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
