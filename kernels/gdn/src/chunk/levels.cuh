// Under one decay a channel, exp(G_i - G_j) must be split into a factor for each token, and neither
// may overflow. So the chunk is halved again and again. At the level of each `half`, a pair belongs
// if it straddles the middle of a block of 2 * half tokens, and decays are measured from there.
#pragma once

#include "tile/fragment.cuh"

namespace assay::gdn {

struct Level {
  GDN_DEVICE bool Joins(int one, int other) const { return ((one ^ other) & -half) == half; }

  // A later token stands for its query and its eraser, and an earlier one for its key.
  GDN_DEVICE bool IsLater(int token) const { return (token & half) != 0; }

  // The last token before the middle.
  GDN_DEVICE int AnchorOf(int token) const { return (token & -2 * half) + half - 1; }

  GDN_DEVICE float SignOf(int token) const { return IsLater(token) ? 1.0F : -1.0F; }

  GDN_DEVICE Pair Decay(int token, Pair own, Pair anchor) const {
    return Exp2((own - anchor) * SignOf(token));
  }

  int half;
};

// Keeps the entries of a rounded fragment whose tokens a level joins. Tokens in different 8 x 8
// blocks are joined block by block, so eight masks serve all of a thread's words.
class LevelMasks {
 public:
  GDN_DEVICE explicit LevelMasks(Level level) {
    const bool is_fine = level.half < kPiece;
    const auto joins = [&](int column) { return !is_fine || level.Joins(Lane() / 4, column); };
    const uint32_t in_block =
        (joins(ColumnOf(0)) ? 0xffffU : 0) | (joins(ColumnOf(0) + 1) ? 0xffff0000U : 0);
    const int half = level.half / kPiece;
    GDN_UNROLL
    for (int index = 0; index < kBlocks; ++index) {
      const int apart = (2 * WarpInGroup()) ^ index;
      masks_[index] = (apart & (is_fine ? -1 : -half)) == half ? in_block : 0;
      ptx::Pin(masks_[index]);
    }
  }

  template <typename Element>
  GDN_DEVICE Rounded<Element> Apply(Rounded<Element> matrix) const {
    ForEachPair([&](int pair) { matrix.Word(pair) &= masks_[(pair % 2) ^ (pair / 2)]; });
    return matrix;
  }

 private:
  static constexpr int kBlocks = kChunk / kPiece;

  uint32_t masks_[kBlocks];
};

}  // namespace assay::gdn
