// Under one decay a channel, exp(G_i - G_j) must be split into a factor for each token, and neither
// may overflow. So the chunk is halved again and again. At the level of each `half`, a pair belongs
// if it straddles the middle of a block of 2 * half tokens, and decays are measured from there.
#pragma once

#include "tile/pair.cuh"

namespace assay::gdn {

struct Level {
  GDN_DEVICE bool Joins(int one, int other) const { return ((one ^ other) & -half) == half; }

  // A later token stands for its query and its eraser, and an earlier one for its key.
  GDN_DEVICE bool IsLater(int token) const { return (token & half) != 0; }

  // The last token before the middle.
  GDN_DEVICE int AnchorOf(int token) const { return (token & -2 * half) + half - 1; }

  GDN_DEVICE Pair Decay(int token, Pair own, Pair anchor) const {
    return Exp2((own - anchor) * (IsLater(token) ? 1.0F : -1.0F));
  }

  int half;
};

}  // namespace assay::gdn
