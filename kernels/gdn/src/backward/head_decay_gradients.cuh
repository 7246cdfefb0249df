// A chunk's gradients under one decay a head, or none. The decays go into dP and dA, which then
// multiply q and k as they are. A block takes many chunks, and fetches one as it finishes another.
// It takes the value heads of a key head in turn, and sums their dq and dk.
#pragma once

#include "backward/key_gradients.cuh"

namespace assay::gdn {

template <typename Kind>
class HeadDecayGradients {
 public:
  using Element = typename Kind::Element;
  using Block = GradientBlock<Kind>;
  using Stages = ValueStages<Kind>;
  static constexpr int kThreads = Block::kThreads;
  static constexpr int kBlocksPerSm = kMostGroups / Block::kGroups;
  static constexpr int kMatrices = Kind::kDelta ? 2 : 1;

  // For dP and dA: to multiply k for the later token's gradient, and transposed for the earlier's.
  struct Matrices {
    Tile for_later[kMatrices];
    Tile for_earlier[kMatrices];
  };

  struct Shared {
    typename Stages::Stage stages[Stages::kCount];
    union {
      Matrices matrices;
      // Each thread's own part of dq and dk, from one value head to the next.
      Pair parked[2][Fragment<>::kPairs][kThreads];
    };
    typename Block::Kept kept;
    // Of this chunk and the next, in turn.
    Tokens<Kind> tokens[2];
    // In parts: by group, or by matrix and warp.
    float d_log_decay[Block::kGroups][kChunk];
    // What beta gains through Kd, and through P and A below their diagonals.
    float until_end[Block::kGroups][kChunk];
    float as_earlier[kMatrices * kGroupWarps][kChunk];
    // What it gains through P's diagonal, and the diagonal of dR U'.
    float diagonals[kMatrices][kChunk];
  };

  static constexpr GDN_ANYWHERE int BlocksFor(const Problem& problem) {
    const int all = problem.slots * problem.key_heads;
    const int most = kBlocksPerSm * problem.multiprocessors;
    return all < most ? all : most;
  }

  static GDN_DEVICE void Run(const Problem& problem, Shared& shared) {
    const int step = BlocksFor(problem) * problem.group;
    if (!Block::Begin(problem, shared.kept, ptx::Block() * problem.group, step)) return;
    typename Block::BlockCores cores(shared.kept.cores);
    Stages stages(problem, shared.stages, shared.kept.arrivals);
    stages.FetchFirst({problem, shared.kept.places[0]});
    GDN_ROLLED
    for (int turn = 0, head = 0;; turn ^= 1) {
      const Chunk chunk(problem, shared.kept.places[turn]);
      if (chunk.length() == 0) return;
      const Block block{problem,
                        turn,
                        shared.kept,
                        shared.tokens[turn],
                        cores,
                        Group(),
                        LossScale<Kind>(problem, chunk.sequence_head())};
      if (head == 0) block.FetchQueriesAndKeys();
      FetchWhole<kThreads, TokenValues>(shared.tokens[turn], problem.token_values[chunk.index()]);
      ValueSums<Kind> sums(cores);
      ValueLoop<Kind>(block, stages).Run(sums, head + 1 < problem.group ? 1 : step - head, step);

      HeadDecayGradients own(block, shared, sums);
      own.ScaleStateParts();
      if (head > 0) own.AddParked();
      own.MakeMatrices();
      own.KeepRowSums();
      ptx::FenceAsyncProxy();
      ptx::SyncBlock();
      own.AddChunkParts();
      if (++head < problem.group) {
        own.Park();
      } else {
        head = 0;
        StoreKeyGradients(block, sums.d_query.Read(), sums.d_key.Read(), [] {});
      }
    }
  }

 private:
  GDN_DEVICE HeadDecayGradients(const Block& block, Shared& shared, ValueSums<Kind>& sums)
      : block_(block), shared_(shared), tokens_(block.tokens), sums_(sums) {}

  GDN_DEVICE Tile& q() const { return shared_.kept.q[block_.group]; }
  GDN_DEVICE Tile& k() const { return shared_.kept.k[block_.group]; }

  // Turns dQg, dEg and dKd into parts of the gradients of the normalised q and k.
  GDN_DEVICE void ScaleStateParts() {
    const Pair since_start = Exp2(OfRows(tokens_.log_decay));
    const Pair query_weight = since_start * (block_.problem.scale * block_.loss_scale);
    const Fragment<> d_q = sums_.d_query.Read();
    d_log_decay_ =
        RowProducts(d_q, ReadTile<Element>(q())) * query_weight * OfRows(tokens_.query.inner);
    sums_.d_query.Write(Compute([&](int pair) { return d_q[pair] * OfRow(query_weight, pair); }));

    const Pair until_end{tokens_.DecayUntilEnd(RowOf(0)), tokens_.DecayUntilEnd(RowOf(1))};
    const Pair key_weight = Kind::kDelta ? until_end * OfRows(tokens_.beta) : until_end;
    const auto raw_k = ReadTile<Element>(k());
    Fragment<> d_k = sums_.d_key.Read();
    until_end_ = RowProducts(d_k, raw_k) * until_end * OfRows(tokens_.key.inner);
    ForEachPair([&](int pair) { d_k[pair] = d_k[pair] * OfRow(key_weight, pair); });
    if constexpr (Kind::kDelta) {
      const Fragment<> d_erase = sums_.d_erase.Read();
      const Pair erase_weight = since_start * Weakness<Kind>(tokens_);
      d_log_decay_ =
          d_log_decay_ - RowProducts(d_erase, raw_k) * erase_weight * OfRows(tokens_.key.inner);
      ForEachPair(
          [&](int pair) { d_k[pair] = d_k[pair] - d_erase[pair] * OfRow(erase_weight, pair); });
    }
    sums_.d_key.Write(d_k);
  }

  GDN_DEVICE void Park() {
    ptx::SyncBlock();
    const auto park = [&](const Fragment<>& sum, int which) {
      ForEachPair([&](int pair) {
        shared_.parked[which][pair][ptx::Thread()] = sum[pair] * (1 / block_.loss_scale);
      });
    };
    park(sums_.d_query.Read(), 0);
    park(sums_.d_key.Read(), 1);
  }

  GDN_DEVICE void AddParked() {
    const auto add = [&](auto& slot, int which) {
      const Fragment<> own = slot.Read();
      slot.Write(Compute([&](int pair) {
        return own[pair] + shared_.parked[which][pair][ptx::Thread()] * block_.loss_scale;
      }));
    };
    add(sums_.d_query, 0);
    add(sums_.d_key, 1);
    ptx::SyncBlock();
  }

  GDN_DEVICE void MakeMatrices() {
    Fragment<> sums = sums_.d_scores.Read();
    if constexpr (Block::kMakesBoth) {
      GDN_ROLLED
      for (int matrix = 0; matrix < kMatrices; ++matrix) {
        MakeMatrix(sums, matrix == 1);
        sums = sums_.d_other_scores.Read();
      }
    } else if (Kind::kDelta || block_.group == 0) {
      MakeMatrix(sums, block_.MakesDA());
    }
  }

  // dg needs dP P and dA A. They are taken in fp32 from products made again, so that a pair's two
  // shares cancel, and without P's diagonal, which no decay touches.
  GDN_DEVICE void MakeMatrix(const Fragment<>& sums, bool is_d_a) {
    const int matrix = is_d_a ? 1 : 0;
    const float factor =
        is_d_a ? -Weakness<Kind>(tokens_) : block_.problem.scale * block_.loss_scale;
    const Pair norm = OfRows(is_d_a ? tokens_.key.inner : tokens_.query.inner) * factor;
    const Pair diagonal = DiagonalOf(sums);
    const Fragment<> decayed = Compute([&](int pair) {
      return BelowDiagonal(pair, sums[pair] * tokens_.DecayBetween(pair), is_d_a ? 0 : 1);
    });
    WriteTile<true>(shared_.matrices.for_earlier[matrix], Round<Element>([&](int pair) {
                      return decayed[pair] * tokens_.BetaOfColumns(pair) * OfRow(norm, pair);
                    }));
    Pair of_keys[Fragment<>::kPairs / 2];
    Unrolled<Fragment<>::kPairs / 2>([&](int columns) {
      of_keys[columns] = PairAt(tokens_.key.inner, ColumnOf(2 * columns)) *
                         tokens_.BetaOfColumns(2 * columns) * factor;
    });

    Accumulator<kChunk, kChunk> products(block_.cores);  // dEg's columns.
    products.Discard();
    const Tile* later = is_d_a ? shared_.kept.k : shared_.kept.q;
    block_.cores.Start([&](auto mma) {
      Unrolled<Kind::kKeyTiles>([&](int tile) {
        mma(products, SumAlongRows(later[tile]), SumAlongRows(shared_.kept.k[tile]), tile > 0);
      });
    });
    WriteTile(shared_.matrices.for_later[matrix],
              Round<Element>([&](int pair) { return decayed[pair] * of_keys[pair / 2]; }));
    block_.cores.Wait();
    if (!Kind::kDelta && block_.problem.d_g.data == nullptr) return;

    const Fragment<> raw = products.Read();
    Pair of_rows[2] = {};
    Pair of_columns[Fragment<>::kPairs / 2] = {};
    ForEachPair([&](int pair) {
      const Pair share = BelowDiagonal(pair, decayed[pair] * raw[pair]);
      of_rows[pair % 2] += share * of_keys[pair / 2];
      of_columns[pair / 2] += share * OfRow(norm, pair);
    });
    d_log_decay_ += Pair{Sum(of_rows[0]), Sum(of_rows[1])} *
                    OfRows(is_d_a ? tokens_.key.inner : tokens_.query.inner);
    PairAt(shared_.as_earlier[matrix * kGroupWarps + WarpInGroup()], 2 * Lane()) =
        SumsOfAllColumns(of_columns) * PairAt(tokens_.key.inner, 2 * Lane());
    if (Kind::kDelta)
      WriteDiagonal(
          shared_.diagonals[matrix],
          is_d_a ? diagonal : diagonal * DiagonalOf(raw) * norm * OfRows(tokens_.key.inner));
  }

  GDN_DEVICE void KeepRowSums() const {
    Unrolled<2>([&](int half) {
      const float d_log_decay = SumOfRow(OfRow(d_log_decay_, half));
      const float until_end = SumOfRow(OfRow(until_end_, half));
      if (!LeadsRow()) return;
      shared_.d_log_decay[block_.group][RowOf(half)] = d_log_decay;
      shared_.until_end[block_.group][RowOf(half)] = until_end;
    });
  }

  GDN_DEVICE void AddChunkParts() {
    // While the other group multiplies.
    const int warp = ptx::Warp();
    if (warp == 0 && block_.problem.d_g.data != nullptr) StoreDecayGradient();
    if constexpr (Kind::kDelta) {
      if (warp == 1) SumBetaGradient();
    }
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
  }

  // For tokens 2 * lane and the next, as is the rest.
  template <int kParts>
  static GDN_DEVICE Pair SumOfParts(const float (&parts)[kParts][kChunk]) {
    Pair sum = PairAt(parts[0], 2 * Lane());
    Unrolled<kParts - 1>([&](int part) { sum += PairAt(parts[part + 1], 2 * Lane()); });
    return sum;
  }

  GDN_DEVICE void SumBetaGradient() const {
    const int token = 2 * Lane();
    const Pair summed = SumOfParts(shared_.until_end) + SumOfParts(shared_.as_earlier) +
                        PairAt(shared_.diagonals[0], token);
    StoreBetaGradient(block_, PairAt(shared_.diagonals[1], token), summed, false);
  }

  GDN_DEVICE void StoreDecayGradient() const {
    const int token = 2 * Lane();
    const Pair beta = Kind::kDelta ? PairAt(tokens_.beta, token) : Both(1);
    const Pair all = SumOfParts(shared_.until_end) * beta;
    const Pair until_end{Select(DecaysUntilEnd(block_.chunk(), token), all.x, 0),
                         Select(DecaysUntilEnd(block_.chunk(), token + 1), all.y, 0)};
    const Pair own =
        SumOfParts(shared_.d_log_decay) - until_end - SumOfParts(shared_.as_earlier) * beta;
    float through_state = 0;
    for (const auto& of_warp : shared_.kept.through_state) {
      for (const float part : of_warp) through_state += part;
    }
    const float for_all = SumOverLanes<1, kWarpThreads>(Sum(until_end)) +
                          through_state * tokens_.DecaySinceStart(kChunk - 1);
    const float second = for_all + SumOfOtherSide<true>(Sum(own)) + own.y;
    const Pair d_g = block_.WithPartBefore({second + own.x, second}, block_.problem.d_g);
    WriteLanesTokens<Element>(block_.chunk(), block_.problem.d_g, d_g * (1 / block_.loss_scale));
  }

  const Block& block_;
  Shared& shared_;
  const Tokens<Kind>& tokens_;
  ValueSums<Kind>& sums_;
  // This thread's parts of sums for its two rows.
  Pair d_log_decay_{};
  Pair until_end_{};
};

}  // namespace assay::gdn
