// A chunk's gradients under one decay a head, or none. The decays go into dP and dA, which then
// multiply q and k as they are.
#pragma once

#include "backward/key_gradients.cuh"

namespace assay::gdn {

template <typename Kind>
class HeadDecayGradients {
 public:
  using Element = typename Kind::Element;
  using Block = GradientBlock<Kind>;
  static constexpr int kThreads = Block::kThreads;
  static constexpr int kBlocksPerSm = 1;
  static constexpr int kMatrices = Kind::kDelta ? 2 : 1;

  // For dP and dA: to multiply k for the later token's gradient, and transposed for the earlier's.
  struct Matrices {
    Tile for_later[kMatrices];
    Tile for_earlier[kMatrices];
  };

  struct Shared {
    union {
      typename Block::Stage stages[ValueLoop<Kind>::kStages];
      Matrices matrices;
    };
    typename Block::Kept kept;
    // In parts: by group, or by matrix and warp.
    float d_log_decay[Block::kGroups][kChunk];
    float until_end[Block::kGroups][kChunk];
    float d_erase[Block::kGroups][kChunk];
    float as_earlier[kMatrices * kGroupWarps][kChunk];
  };

  static GDN_DEVICE void Run(const Problem& problem, Shared& shared) {
    const Chunk chunk = Chunk::OfBlock(problem);
    if (chunk.length() == 0) return;
    typename Block::BlockCores cores(shared.kept.cores);
    const Block block{problem, chunk,   shared.kept,
                      cores,   Group(), LossScale<Kind>(problem, chunk.sequence_head())};
    ValueSums<Kind> sums(cores);
    ValueLoop<Kind>(block, shared.stages).Run(sums);

    HeadDecayGradients own(block, shared, sums);
    own.ScaleStateParts();
    own.MakeMatrix(sums.d_scores, block.MakesDA());
    if constexpr (Block::kMakesBoth) own.MakeMatrix(sums.d_other_scores, true);
    own.KeepRowSums();
    ptx::FenceAsyncProxy();
    ptx::SyncBlock();
    own.AddChunkParts();
    ptx::SyncBlock();
    StoreKeyGradients(block);
    const int warp = ptx::Warp();
    if (warp == 0 && problem.d_g.data != nullptr) own.StoreDecayGradient();
    if (warp == 1 && Kind::kDelta) StoreBetaGradient(block, shared.d_erase);
  }

 private:
  GDN_DEVICE HeadDecayGradients(const Block& block, Shared& shared, ValueSums<Kind>& sums)
      : block_(block), shared_(shared), tokens_(shared.kept.tokens), sums_(sums) {}

  GDN_DEVICE Tile& q() const { return shared_.kept.q[block_.group]; }
  GDN_DEVICE Tile& k() const { return shared_.kept.k[block_.group]; }

  // Turns dQg, dEg and dKd into parts of the gradients of the normalised q and k.
  GDN_DEVICE void ScaleStateParts() {
    float query_weight[2];
    float erase_weight[2];
    float key_weight[2];
    Unrolled<2>([&](int half) {
      const float since_start = tokens_.DecaySinceStart(RowOf(half));
      query_weight[half] = since_start * block_.problem.scale * block_.loss_scale;
      erase_weight[half] = -since_start;
      key_weight[half] = tokens_.DecayUntilEnd(RowOf(half));
    });

    const auto raw_q = ReadTile<Element>(q());
    Fragment<> d_q = sums_.d_query.Read();
    ForEachPair([&](int pair) {
      d_q[pair] = d_q[pair] * query_weight[pair % 2];
      d_log_decay_[pair % 2] += Sum(d_q[pair] * raw_q[pair]) * tokens_.query.inner[RowOf(pair)];
    });
    sums_.d_query.Write(d_q);

    const auto raw_k = ReadTile<Element>(k());
    Fragment<> d_k = sums_.d_key.Read();
    ForEachPair([&](int pair) {
      d_k[pair] = d_k[pair] * key_weight[pair % 2];
      until_end_[pair % 2] += Sum(d_k[pair] * raw_k[pair]) * tokens_.key.inner[RowOf(pair)];
    });
    if constexpr (Kind::kDelta) {
      const Fragment<> d_erase = sums_.d_erase.Read();
      ForEachPair([&](int pair) {
        const Pair d_e = d_erase[pair] * erase_weight[pair % 2];
        d_erase_[pair % 2] += Sum(d_e * raw_k[pair]) * tokens_.key.inner[RowOf(pair)];
        d_k[pair] += d_e * tokens_.beta[RowOf(pair)];
      });
      Unrolled<2>(
          [&](int half) { d_log_decay_[half] += d_erase_[half] * tokens_.beta[RowOf(half)]; });
    }
    sums_.d_key.Write(d_k);
  }

  // dg needs dP P and dA A. They are taken in fp32 from products made again, so that a pair's two
  // shares cancel, and without P's diagonal, which no decay touches.
  template <typename Slot>
  GDN_DEVICE void MakeMatrix(Slot& slot, bool is_d_a) {
    Accumulator<kChunk, kChunk> products(block_.cores);  // dEg's columns.
    const Tile* later = is_d_a ? shared_.kept.k : shared_.kept.q;
    block_.cores.Start([&](auto mma) {
      Unrolled<Kind::kKeyTiles>([&](int tile) {
        mma(products, SumAlongRows(later[tile]), SumAlongRows(shared_.kept.k[tile]), tile > 0);
      });
    });
    block_.cores.Wait();
    if (!Kind::kDelta && block_.group != 0) return;

    const int matrix = is_d_a ? 1 : 0;
    const float* later_norm = is_d_a ? tokens_.key.inner : tokens_.query.inner;
    const float factor = is_d_a ? -1 : block_.problem.scale * block_.loss_scale;
    const float gate[2] = {is_d_a ? tokens_.beta[RowOf(0)] : 1,
                           is_d_a ? tokens_.beta[RowOf(1)] : 1};
    const float norm[2] = {later_norm[RowOf(0)], later_norm[RowOf(1)]};
    const auto earlier_norm = [&](int pair) { return PairAt(tokens_.key.inner, ColumnOf(pair)); };

    const Fragment<> sums = slot.Read();
    const Fragment<> decayed = Compute([&](int pair) {
      return BelowDiagonal(pair, sums[pair] * tokens_.DecayBetween(pair) * factor, is_d_a ? 0 : 1);
    });
    WriteTile(shared_.matrices.for_later[matrix], Round<Element>([&](int pair) {
                return decayed[pair] * earlier_norm(pair) * gate[pair % 2];
              }));
    WriteTile<true>(shared_.matrices.for_earlier[matrix], Round<Element>([&](int pair) {
                      return decayed[pair] * (gate[pair % 2] * norm[pair % 2]);
                    }));
    if (block_.problem.d_g.data == nullptr && !is_d_a) return;

    const Fragment<> raw = products.Read();
    Unrolled<Fragment<>::kPairs / 2>([&](int columns) {
      Pair of_columns{};
      Unrolled<2>([&](int half) {
        const int pair = 2 * columns + half;
        const Pair share =
            BelowDiagonal(pair, decayed[pair] * raw[pair] * earlier_norm(pair) * norm[half]);
        if (is_d_a) d_erase_[half] += Sum(share);
        d_log_decay_[half] += Sum(share) * gate[half];
        of_columns += share * gate[half];
      });
      of_columns = SumOfColumns(of_columns);
      float* as_earlier = shared_.as_earlier[matrix * kGroupWarps + WarpInGroup()];
      if (LeadsColumns()) PairAt(as_earlier, ColumnOf(2 * columns)) = of_columns;
    });
  }

  GDN_DEVICE void KeepRowSums() const {
    Unrolled<2>([&](int half) {
      const int row = RowOf(half);
      const float d_log_decay = SumOfRow(d_log_decay_[half]);
      const float until_end = SumOfRow(until_end_[half]);
      const float d_erase = SumOfRow(d_erase_[half]);
      if (!LeadsRow()) return;
      shared_.d_log_decay[block_.group][row] = d_log_decay;
      shared_.until_end[block_.group][row] = DecaysUntilEnd(block_.chunk, row) ? until_end : 0;
      shared_.d_erase[block_.group][row] = d_erase;
    });
  }

  GDN_DEVICE void AddChunkParts() {
    const Matrices& matrices = shared_.matrices;
    block_.cores.Start([&](auto mma) {
      mma(sums_.d_query, SumAlongRows(matrices.for_later[0]), SumDownColumns(k()), true);
      mma(sums_.d_key, SumAlongRows(matrices.for_earlier[0]), SumDownColumns(q()), true);
      if constexpr (Kind::kDelta) {
        mma(sums_.d_key, SumAlongRows(matrices.for_later[1]), SumDownColumns(k()), true);
        mma(sums_.d_key, SumAlongRows(matrices.for_earlier[1]), SumDownColumns(k()), true);
      }
    });
    block_.cores.Wait();
    SyncGroup();
    Replace(q(), sums_.d_query.Read(), tokens_.query);
    Replace(k(), sums_.d_key.Read(), tokens_.key);
  }

  GDN_DEVICE void Replace(Tile& tile, const Fragment<>& gradient, const Norms& norms) const {
    const float unscale = 1 / block_.loss_scale;
    WriteTile(tile, Round<Element>([&](int pair) {
                return gradient[pair] * (norms.factor[RowOf(pair)] * unscale);
              }));
  }

  GDN_DEVICE void StoreDecayGradient() const {
    const int token = 2 * Lane();
    Pair own{};
    Pair until_end{};
    float through_state = 0;
    Unrolled<Block::kGroups>([&](int group) {
      own += PairAt(shared_.d_log_decay[group], token);
      until_end += PairAt(shared_.until_end[group], token);
      for (const auto& part : shared_.kept.through_state)
        through_state += Sum(PairAt(part, group * kChunk + token));
    });
    own = own - until_end;
    for (const auto& part : shared_.as_earlier) own = own - PairAt(part, token);
    const float for_all = SumOverLanes<1, kWarpThreads>(
        Sum(until_end) + through_state * tokens_.DecaySinceStart(kChunk - 1));
    const float second = for_all + SumOfOtherSide<true>(Sum(own)) + own.y;
    WriteLanesTokens<Element>(block_.chunk, block_.problem.d_g,
                              Pair{second + own.x, second} * (1 / block_.loss_scale));
  }

  const Block& block_;
  Shared& shared_;
  const Tokens<Kind>& tokens_;
  ValueSums<Kind>& sums_;
  // This thread's parts of sums for its two rows.
  float d_log_decay_[2] = {};
  float until_end_[2] = {};
  float d_erase_[2] = {};
};

}  // namespace assay::gdn
