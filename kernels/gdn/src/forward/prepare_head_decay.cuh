// For each chunk under one decay a head, or none: P, T and the factors. The scans then multiply by
// q and k as they are, and scale the results. Beta goes with the key that writes, and not with v
// and the eraser. U is then divided by beta, dR is dv itself, and the backward needs no v.
#pragma once

#include "chunk/tokens.cuh"
#include "forward/triangle.cuh"
#include "tile/cores.cuh"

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
        a[pair % 2] = raw_a[pair] * weight * tokens.key.inner[RowOf(pair)];
        if (pair % 2 == 1) shared.results.a.Write(pair - 1, a[0], a[1]);
      }
    });
    WriteTile(shared.results.scores, p);
  }

  static GDN_DEVICE void StoreFactors(const Problem& problem, const Chunk& chunk,
                                      const Tokens<Kind>& tokens) {
    auto& factors = problem.factors[chunk.index()].by_head;
    const int token = ptx::Thread() - kChunk;
    if (token < 0) return;
    const float since_start = tokens.DecaySinceStart(token);
    factors.query[token] = problem.scale * tokens.query.inner[token] * since_start;
    factors.key[token] = (Kind::kDelta ? tokens.beta[token] : 1) * tokens.key.inner[token] *
                         tokens.DecayUntilEnd(token);
    if (Kind::kDelta) factors.erase[token] = tokens.key.inner[token] * since_start;
    if (token == kChunk - 1) factors.decay = since_start;
  }
};

}  // namespace assay::gdn
