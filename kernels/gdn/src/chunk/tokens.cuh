// Finds a chunk's TokenValues, and the decays that follow from them.
#pragma once

#include "chunk/gates.cuh"
#include "tile/peaks.cuh"

namespace assay::gdn {

inline constexpr float kNormEpsilon = 1e-6F;

template <typename Kind>
struct Tokens : TokenValues {
  using Element = typename Kind::Element;
  using KeyTiles = Tile[Kind::kKeyTiles];

  GDN_DEVICE void ReadGates(const Problem& problem, const Chunk& chunk) {
    const int warp = ptx::Warp();
    if (Kind::kDelta && warp == kGroupWarps - 1) {
      Pair own = problem.channel_gates ? Both(1) : ReadLanesTokens<Element>(chunk, problem.b);
      if (Kind::kSplitsBeta) {
        // Any lower, and U would underflow in its turn.
        constexpr int kLeast = -8;
        const int exponent =
            Clamp(ExponentOf(PeakOfWarp(Peak(Peak(0, own.x), own.y))) + 3, kLeast, 0);
        own = own * PowerOfTwo(-exponent);
        if (Lane() == 0) weakness = problem.factors[chunk.index()].weakness = PowerOfTwo(exponent);
      }
      PairAt(beta, 2 * Lane()) = own;
    }
    if (!Kind::kChannelDecay && warp == 0) {
      const Pair g = ReadLanesTokens<Element>(chunk, problem.g);
      const Pair own{Log2Decay(g.x), Log2Decay(g.y)};
      const float first = SumOfOtherSide<false>(Sum(own)) + own.x;
      PairAt(log_decay, 2 * Lane()) = {first, first + own.y};
    }
  }

  GDN_DEVICE void MeasureRows(const Problem& problem, const KeyTiles& q, const KeyTiles& k) {
    if (ptx::Thread() >= 2 * kChunk) return;
    const bool is_key = ptx::Thread() >= kChunk;
    const int row = ptx::Thread() % kChunk;
    Norms& norms = is_key ? key : query;
    if (!problem.normalize) {
      norms.factor[row] = norms.inner[row] = 1;
      return;
    }
    const Tile* tiles = is_key ? k : q;
    float squares = 0;
    Unrolled<Kind::kKeyWidth / kPiece>([&](int piece) {
      const Words words = *tiles[piece / 8].At(row, piece % 8 * kPiece);
      squares += Dot<Element>(words, words);
    });
    norms.factor[row] = ptx::ReciprocalRoot(squares + kNormEpsilon);
    norms.inner[row] = std::is_same_v<Element, Half> && squares == 0 ? 0 : norms.factor[row];
  }

  // For the chunk's gradients, which fetch them.
  GDN_DEVICE void Save(const Problem& problem, const Chunk& chunk) const {
    const int piece = ptx::Thread();
    if (problem.token_values == nullptr || piece >= static_cast<int>(sizeof(*this) / sizeof(Words)))
      return;
    reinterpret_cast<Words*>(problem.token_values + chunk.index())[piece] =
        reinterpret_cast<const Words*>(this)[piece];
  }

  // The rest is for one decay a head.
  GDN_DEVICE float DecaySinceStart(int token) const { return ptx::Exp2(log_decay[token]); }

  GDN_DEVICE float DecayUntilEnd(int token) const {
    return ptx::Exp2(log_decay[kChunk - 1] - log_decay[token]);
  }

  GDN_DEVICE Pair BetaOfColumns(int pair) const {
    return Kind::kDelta ? PairAt(beta, ColumnOf(pair)) : Both(1);
  }

  // From the columns' tokens to the row's. Above the diagonal it may be infinite.
  GDN_DEVICE Pair DecayBetween(int pair) const {
    return Exp2(Both(log_decay[RowOf(pair)]) - PairAt(log_decay, ColumnOf(pair)));
  }
};

}  // namespace assay::gdn
