// The values that each token of a chunk has one of.
#pragma once

#include "chunk/gates.cuh"

namespace assay::gdn {

// What q or k is multiplied by to normalise it.
struct alignas(16) Norms {
  float factor[kChunk];
  // The same, but in fp16 it is 0 for a row of zeros, whose large factor could overflow an operand.
  float inner[kChunk];
};

template <typename Kind>
struct alignas(16) Tokens {
  using Element = typename Kind::Element;
  using KeyTiles = Tile[Kind::kKeyTiles];

  GDN_DEVICE void ReadGates(const Problem& problem, const Chunk& chunk) {
    const int warp = ptx::Warp();
    if (Kind::kDelta && warp == kGroupWarps - 1) {
      PairAt(beta, 2 * Lane()) =
          problem.channel_gates ? Both(1) : ReadLanesTokens<Element>(chunk, problem.b);
    }
    if (!Kind::kChannelDecay && warp == 0) {
      const Pair g = ReadLanesTokens<Element>(chunk, problem.g);
      const Pair own{Log2Decay(g.x), Log2Decay(g.y)};
      const float first = SumOfOtherSide<false>(Sum(own)) + own.x;
      PairAt(log_decay, 2 * Lane()) = {first, first + own.y};
    }
  }

  GDN_DEVICE void MeasureRows(const Problem& problem, const KeyTiles& q, const KeyTiles& k) {
    constexpr float kEpsilon = 1e-6F;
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
    norms.factor[row] = ptx::ReciprocalRoot(squares + kEpsilon);
    norms.inner[row] = std::is_same_v<Element, Half> && squares == 0 ? 0 : norms.factor[row];
  }

  // The rest is for one decay a head.
  GDN_DEVICE float DecaySinceStart(int token) const { return ptx::Exp2(log_decay[token]); }

  GDN_DEVICE float DecayUntilEnd(int token) const {
    return ptx::Exp2(log_decay[kChunk - 1] - log_decay[token]);
  }

  // From the columns' tokens to the row's. Above the diagonal it may be infinite.
  GDN_DEVICE Pair DecayBetween(int pair) const {
    return Exp2(Both(log_decay[RowOf(pair)]) - PairAt(log_decay, ColumnOf(pair)));
  }

  float log_decay[kChunk];
  // 1 if the gates are by channel.
  float beta[kChunk];
  Norms query;
  Norms key;
};

}  // namespace assay::gdn
