// For each chunk under one decay a head, or none: P, T and the factors. The scans then multiply by
// q and k as they are, and scale the results.
#pragma once

#include "chunk/tokens.cuh"
#include "forward/triangle.cuh"
#include "tile/cores.cuh"
#include "tile/peaks.cuh"

namespace assay::gdn {

template <typename Kind>
struct PrepareHeadDecay {
  using Element = typename Kind::Element;
  static constexpr int kThreads = kGroupThreads;
  static constexpr int kBlocksPerSm = Kind::kWide ? 3 : 5;

  struct Inputs {
    Tile q[Kind::kKeyTiles];
    Tile k[Kind::kKeyTiles];
  };

  struct Results {
    Tile scores;
    OnlyIf<Kind::kDelta, Tile> inverse;
    OnlyIf<Kind::kDelta, Triangle> a;
  };

  struct Shared {
    union {
      Inputs inputs;
      Results results;
    };
    Tokens<Kind> tokens;
    CoresShared cores;
  };

  static GDN_DEVICE void Run(const Problem& problem, Shared& shared) {
    const Chunk chunk = Chunk::OfBlock(problem);
    if (chunk.length() == 0) return;
    FetchRows<kThreads>(shared.inputs.q, chunk.KeyRows(problem.q));
    FetchRows<kThreads>(shared.inputs.k, chunk.KeyRows(problem.k));
    ptx::CommitCopies();
    shared.tokens.ReadGates(problem, chunk);
    FinishFetching();
    ptx::SyncBlock();
    Multiply(problem, shared);
    ptx::SyncBlock();
    Results& results = shared.results;
    StorePacked<kThreads>(chunk.PackedTile(problem.scores), results.scores);
    shared.tokens.Save(problem, chunk);
    StoreFactors(problem, chunk, shared.tokens);
    if constexpr (Kind::kDelta)
      results.a.template StoreInverse<Element>(chunk.PackedTile(problem.inverses), results.inverse);
  }

  static GDN_DEVICE void Multiply(const Problem& problem, Shared& shared) {
    Cores<Element, 1, 2 * kChunk> cores(shared.cores);
    Accumulator<kChunk, 0> qk(cores);
    Accumulator<kChunk, kChunk> kk(cores);
    cores.Start([&](auto mma) {
      Unrolled<Kind::kKeyTiles>([&](int tile) {
        const auto k = SumAlongRows(shared.inputs.k[tile]);
        mma(qk, SumAlongRows(shared.inputs.q[tile]), k, tile > 0);
        if constexpr (Kind::kDelta) mma(kk, k, k, tile > 0);
      });
    });
    shared.tokens.MeasureRows(problem, shared.inputs.q, shared.inputs.k);
    cores.Wait();
    ptx::SyncBlock();

    const Tokens<Kind>& tokens = shared.tokens;
    const Fragment<> raw_p = qk.Read();
    const Fragment<> raw_a = Kind::kDelta ? kk.Read() : Fragment<>{};
    Rounded<Element> p;
    Pair a[2];
    ForEachPair([&](int pair) {
      const Pair weight = tokens.DecayBetween(pair) *
                          (PairAt(tokens.key.inner, ColumnOf(pair)) * tokens.BetaOfColumns(pair));
      const float own = problem.scale * tokens.query.inner[RowOf(pair)];
      p.Word(pair) = ptx::Pack<Element>(UpToDiagonal(pair, raw_p[pair] * weight * own));
      if constexpr (Kind::kDelta) {
        a[pair % 2] =
            raw_a[pair] * weight * (tokens.key.inner[RowOf(pair)] * Weakness<Kind>(tokens));
        if (pair % 2 == 1) shared.results.a.Write(pair - 1, a[0], a[1]);
      }
    });
    WriteTile(shared.results.scores, p);
  }

  // By one warp, whose lanes have two tokens each.
  static GDN_DEVICE void StoreFactors(const Problem& problem, const Chunk& chunk,
                                      const Tokens<Kind>& tokens) {
    if (ptx::Warp() != kGroupWarps - 1) return;
    auto& factors = problem.factors[chunk.index()].by_head;
    const int token = 2 * Lane();
    const Pair since_start = Exp2(PairAt(tokens.log_decay, token));
    const Pair until_end{tokens.DecayUntilEnd(token), tokens.DecayUntilEnd(token + 1)};
    const Pair norms = PairAt(tokens.key.inner, token);
    const Pair query = PairAt(tokens.query.inner, token) * problem.scale * since_start;
    const Pair key = (Kind::kDelta ? PairAt(tokens.beta, token) * norms : norms) * until_end;
    const Pair erase = norms * since_start;
    PairAt(factors.query, token) = query;
    PairAt(factors.key, token) = key;
    if (Kind::kDelta) PairAt(factors.erase, token) = erase;
    if (token == kChunk - 2) factors.decay = since_start.y;
    if (!Kind::kBoosts) return;
    const Pair boosts{BoostFor(Peak(Peak(0, key.x), key.y)),
                      BoostFor(Peak(Peak(Peak(Peak(0, query.x), query.y), erase.x), erase.y))};
    if (token == 0)
      Unrolled<2>([&](int pass) { factors.boost[pass] = pass == 0 ? boosts.x : boosts.y; });
  }

  // It brings the warp's largest factor near a quarter, and never lowers one.
  static GDN_DEVICE float BoostFor(float peak) {
    return PowerOfTwo(Clamp(-3 - ExponentOf(PeakOfWarp(peak)), 0, 40));
  }
};

}  // namespace assay::gdn
