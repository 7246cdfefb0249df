// For each chunk under one decay a head, or none: P, T and the factors. The scans then multiply by
// q and k as they are, and scale the results.
#pragma once

#include "chunk/tokens.cuh"
#include "forward/triangle.cuh"
#include "tile/cores.cuh"

namespace assay::gdn {

template <typename Kind>
struct PrepareHeadDecay {
  using Element = typename Kind::Element;
  static constexpr int kThreads = kGroupThreads;
  static constexpr int kBlocksPerSm = 4;

  struct Shared {
    Tile q[Kind::kKeyTiles];
    Tile k[Kind::kKeyTiles];
    OnlyIf<Kind::kDelta, Triangle> a;
    Tokens<Kind> tokens;
    CoresShared cores;
  };

  static GDN_DEVICE void Run(const Problem& problem, Shared& shared) {
    const Chunk chunk = Chunk::OfBlock(problem);
    if (chunk.length() == 0) return;
    FetchRows<kThreads>(shared.q, chunk.KeyRows(problem.q));
    FetchRows<kThreads>(shared.k, chunk.KeyRows(problem.k));
    ptx::CommitCopies();
    shared.tokens.ReadGates(problem, chunk);
    FinishFetching();
    ptx::SyncBlock();
    Multiply(problem, chunk, shared);
    StoreFactors(problem, shared.tokens, problem.factors[chunk.index()]);
    if constexpr (Kind::kDelta) {
      ptx::SyncBlock();
      shared.a.template StoreInverse<Element>(chunk.PackedTile(problem.inverses), shared.k[0]);
    }
  }

  static GDN_DEVICE void Multiply(const Problem& problem, const Chunk& chunk, Shared& shared) {
    Cores<Element, 1, 2 * kChunk> cores(shared.cores);
    Accumulator<kChunk, 0> qk(cores);
    Accumulator<kChunk, kChunk> kk(cores);
    cores.Start([&](auto mma) {
      Unrolled<Kind::kKeyTiles>([&](int tile) {
        const auto k = SumAlongRows(shared.k[tile]);
        mma(qk, SumAlongRows(shared.q[tile]), k, tile > 0);
        if constexpr (Kind::kDelta) mma(kk, k, k, tile > 0);
      });
    });
    shared.tokens.MeasureRows(problem, shared.q, shared.k);
    cores.Wait();
    ptx::SyncBlock();

    const Tokens<Kind>& tokens = shared.tokens;
    const Fragment<> weight = Compute([&](int pair) {
      return tokens.DecayBetween(pair) * PairAt(tokens.key.inner, ColumnOf(pair));
    });
    const Fragment<> raw_p = qk.Read();
    StorePacked(chunk.PackedTile(problem.scores), Round<Element>([&](int pair) {
                  const float own = problem.scale * tokens.query.inner[RowOf(pair)];
                  return UpToDiagonal(pair, raw_p[pair] * weight[pair] * own);
                }),
                shared.q[0]);
    if constexpr (Kind::kDelta) {
      const Fragment<> raw_a = kk.Read();
      ForEachPair([&](int pair) {
        const int row = RowOf(pair);
        const Pair a = raw_a[pair] * weight[pair] * (tokens.beta[row] * tokens.key.inner[row]);
        shared.a.At(row, ColumnOf(pair)) = a.x;
        shared.a.At(row, ColumnOf(pair) + 1) = a.y;
      });
    }
  }

  static GDN_DEVICE void StoreFactors(const Problem& problem, const Tokens<Kind>& tokens,
                                      Factors& factors) {
    const int token = ptx::Thread() - kChunk;  // The first two warps have T to make.
    if (token < 0) return;
    const float since_start = tokens.DecaySinceStart(token);
    factors.query[token] = problem.scale * tokens.query.inner[token] * since_start;
    factors.key[token] = tokens.key.inner[token] * tokens.DecayUntilEnd(token);
    if constexpr (Kind::kDelta) {
      factors.erase[token] = tokens.beta[token] * tokens.key.inner[token] * since_start;
      factors.write[token] = tokens.beta[token];
    }
    if (token == kChunk - 1) factors.decay[0] = since_start;
  }
};

}  // namespace assay::gdn
