// For each chunk under one decay a channel: Qg, Kd, Eg, P, T and the decays.
#pragma once

#include "chunk/levels.cuh"
#include "chunk/tokens.cuh"
#include "forward/triangle.cuh"
#include "tile/cores.cuh"

namespace assay::gdn {

template <typename Kind>
class PrepareChannelDecay {
 public:
  using Element = typename Kind::Element;
  // One group multiplies for P, and the other for A.
  static constexpr int kThreads = 2 * kGroupThreads;
  static constexpr int kBlocksPerSm = Kind::kWide ? 1 : 2;

  struct Shared {
    // At first q and k. At each level the earlier rows of `queries` hold keys.
    Tile queries[Kind::kKeyTiles];
    Tile erasers[Kind::kKeyTiles];
    union {
      Tile keys_of_runs[Kind::kKeyTiles];
      Triangle products[Kind::kDelta ? 2 : 1];
    };
    DecayTable<Kind::kKeyWidth> table;
    Tokens<Kind> tokens;
    CoresShared cores;
  };

  static GDN_DEVICE void Run(const Problem& problem, Shared& shared) {
    const Chunk chunk = Chunk::OfBlock(problem);
    if (chunk.length() == 0) return;
    PrepareChannelDecay block(problem, chunk, shared);
    block.StoreOperands();
    const int own = ptx::Thread();
    if (own < Kind::kKeyWidth)
      problem.factors[chunk.index()].channel_decay[own] =
          ptx::Exp2(shared.table.At(kChunk - 1, own));
    shared.tokens.Save(problem, chunk);
    block.Multiply();
    block.StoreProducts();
  }

 private:
  using Own = Pieces<kThreads>;
  using BlockCores = Cores<Element, 2, kChunk>;
  static constexpr int kPieces = Kind::kKeyTiles * Own::kEach;

  static GDN_DEVICE int TileOfPiece(int piece) { return piece / Own::kEach; }
  static GDN_DEVICE int Row(int piece) { return Own::Row(piece % Own::kEach); }
  static GDN_DEVICE int Channel(int piece) { return TileOfPiece(piece) * kChunk + Own::Column(); }
  static GDN_DEVICE Words* Place(Tile* tiles, int piece) {
    return Own::PieceOf(tiles[TileOfPiece(piece)], piece % Own::kEach);
  }

  GDN_DEVICE PrepareChannelDecay(const Problem& problem, const Chunk& chunk, Shared& shared)
      : problem_(problem), chunk_(chunk), shared_(shared) {
    FetchRows<kThreads>(shared.queries, chunk.KeyRows(problem.q));
    FetchRows<kThreads>(shared.erasers, chunk.KeyRows(problem.k));
    ptx::CommitCopies();
    GDN_UNROLL
    for (int first = 0; first < Kind::kKeyWidth; first += kPartTiles * kChunk)
      shared.table.Fill(shared.table.template Read<Kind>(problem, chunk, first));
    shared.tokens.ReadGates(problem, chunk);
    if (Kind::kDelta && problem.channel_gates) {
      const auto b = chunk.RowsOf(static_cast<const Bits*>(problem.b.data), problem.key_dim);
      Unrolled<kPieces>([&](int piece) { b_[piece] = b.From(Row(piece), Channel(piece)).Read(0); });
    } else {
      for (Words& piece : b_) piece = RoundPiece<Element>([](int /*word*/) { return Both(1); });
    }
    FinishFetching();
    ptx::SyncBlock();
    shared.tokens.MeasureRows(problem, shared.queries, shared.erasers);
    Runs<Kind>::Find(shared.table, shared.tokens);
    Unrolled<kPieces>([&](int piece) {
      q_[piece] = *Place(shared.queries, piece);
      k_[piece] = *Place(shared.erasers, piece);
    });
    ptx::SyncBlock();
  }

  GDN_DEVICE float QueryFactor(int piece) const {
    return problem_.scale * shared_.tokens.query.factor[Row(piece)];
  }
  GDN_DEVICE float NormOfKey(int piece) const { return shared_.tokens.key.factor[Row(piece)]; }
  GDN_DEVICE float KeyFactor(int piece) const {
    return NormOfKey(piece) * (Kind::kDelta ? shared_.tokens.beta[Row(piece)] : 1);
  }

  GDN_DEVICE Pair Query(int piece, int word) const {
    return ptx::Unpack<Element>(q_[piece].at[word]) * QueryFactor(piece);
  }
  GDN_DEVICE Pair Key(int piece, int word) const {
    return ptx::Unpack<Element>(k_[piece].at[word]) * KeyFactor(piece);
  }
  GDN_DEVICE Pair Eraser(int piece, int word) const {
    return ptx::Unpack<Element>(k_[piece].at[word]) * NormOfKey(piece) *
           ptx::Unpack<Element>(b_[piece].at[word]);
  }
  GDN_DEVICE Pair LogDecay(int row, int piece, int word) const {
    return shared_.table.PairAt(row, Own::Column() + 2 * word,
                                TileOfPiece(piece) * Tile::kRowPieces);
  }

  GDN_DEVICE void StoreOperands() const {
    Unrolled<kPieces>([&](int piece) {
      const int row = Row(piece);
      Words query;
      Words key;
      Words erase;
      Unrolled<4>([&](int word) {
        const Pair own = LogDecay(row, piece, word);
        const Pair since_start = Exp2(own);
        const Pair until_end = Exp2(LogDecay(kChunk - 1, piece, word) - own);
        query.at[word] = ptx::Pack<Element>(Query(piece, word) * since_start);
        key.at[word] = ptx::Pack<Element>(Key(piece, word) * until_end);
        if (Kind::kDelta) erase.at[word] = ptx::Pack<Element>(Eraser(piece, word) * since_start);
      });
      const auto store = [&](DecayedOperand operand, const Words& words) {
        Bits* tile = chunk_.PackedOperand<Kind>(operand) + TileOfPiece(piece) * kTileElements;
        *reinterpret_cast<Words*>(tile + PackedIndex(row, Own::Column())) = words;
      };
      store(kDecayedQuery, query);
      store(kDecayedKey, key);
      if (Kind::kDelta) store(kDecayedErase, erase);
    });
  }

  GDN_DEVICE void MultiplyDiagonal() const {
    Unrolled<Own::kEach>([&](int first) {
      float sum = 0;
      Unrolled<Kind::kKeyTiles>([&](int tile) {
        sum += Dot<Element>(q_[first + tile * Own::kEach], k_[first + tile * Own::kEach]);
      });
      sum = Own::SumOfRow(sum) * QueryFactor(first) * KeyFactor(first);
      if (Own::LeadsRow()) shared_.products[0].At(Row(first), Row(first)) = sum;
    });
  }

  GDN_DEVICE void WriteOperandsOf(Level level) const {
    Unrolled<kPieces>([&](int piece) {
      const int row = Row(piece);
      const bool is_later = level.IsLater(row);
      const float factor = Select(is_later, QueryFactor(piece), KeyFactor(piece));
      Words queries;
      Words erasers;
      Unrolled<4>([&](int word) {
        const Pair decay = level.Decay(row, LogDecay(row, piece, word),
                                       LogDecay(level.AnchorOf(row), piece, word));
        const uint32_t raw = is_later ? q_[piece].at[word] : k_[piece].at[word];
        queries.at[word] = ptx::Pack<Element>(ptx::Unpack<Element>(raw) * factor * decay);
        // Only the later rows of the product are kept.
        if (Kind::kDelta) erasers.at[word] = ptx::Pack<Element>(Eraser(piece, word) * decay);
      });
      ptx::StoreShared(Place(shared_.queries, piece), queries);
      if (Kind::kDelta) ptx::StoreShared(Place(shared_.erasers, piece), erasers);
    });
    ptx::FenceAsyncProxy();
  }

  GDN_DEVICE void WriteOperandsOf(Runs<Kind> runs) const {
    Unrolled<kPieces>([&](int piece) {
      const int row = Row(piece);
      Words queries;
      Words erasers;
      Words keys;
      Unrolled<4>([&](int word) {
        const Pair since = LogDecay(row, piece, word) - LogDecay(runs.AnchorOf(row), piece, word);
        const Pair decay = Exp2(since);
        queries.at[word] = ptx::Pack<Element>(Query(piece, word) * decay);
        keys.at[word] = ptx::Pack<Element>(Key(piece, word) * Exp2(since * -1.0F));
        if (Kind::kDelta) erasers.at[word] = ptx::Pack<Element>(Eraser(piece, word) * decay);
      });
      ptx::StoreShared(Place(shared_.queries, piece), queries);
      ptx::StoreShared(Place(shared_.keys_of_runs, piece), keys);
      if (Kind::kDelta) ptx::StoreShared(Place(shared_.erasers, piece), erasers);
    });
    ptx::FenceAsyncProxy();
  }

  GDN_DEVICE void Multiply() {
    BlockCores cores(shared_.cores);
    const auto runs = Runs<Kind>::Of(shared_.tokens);
    if (runs.length == 1) {
      MultiplyDiagonal();
    } else {
      MultiplyPairsOf(runs, shared_.keys_of_runs, cores);
    }
    GDN_ROLLED
    for (Level level{kChunk / 2}; level.half >= runs.length; level.half /= 2)
      MultiplyPairsOf(level, shared_.queries, cores);
    ptx::SyncBlock();
  }

  // Of a Level, or of Runs.
  template <typename Pairs>
  GDN_DEVICE void MultiplyPairsOf(Pairs pairs, const Tile* keys, BlockCores& cores) {
    KeepPacked(q_);
    KeepPacked(k_);
    if (Kind::kDelta) KeepPacked(b_);
    WriteOperandsOf(pairs);
    ptx::SyncBlock();
    const int group = Group();
    const bool multiplies = Kind::kDelta || group == 0;
    const Tile* later = group == 0 ? shared_.queries : shared_.erasers;
    Accumulator<kChunk, 0> sum(cores);
    if (multiplies) {
      cores.Start([&](auto mma) {
        Unrolled<Kind::kKeyTiles>([&](int tile) {
          mma(sum, SumAlongRows(later[tile]), SumAlongRows(keys[tile]), tile > 0);
        });
      });
      cores.Wait();
    }
    ptx::SyncBlock();
    if (!multiplies) return;
    const Fragment<> sums = sum.Read();
    const float factor = group == 0 ? 1 : Weakness<Kind>(shared_.tokens);
    const Fragment<> products = Compute([&](int pair) { return sums[pair] * factor; });
    ForEachPair([&](int pair) {
      const int row = RowOf(pair);
      const int column = ColumnOf(pair);
      Triangle& triangle = shared_.products[group];
      if (!pairs.IsLater(row)) return;
      if (pairs.Joins(row, column)) triangle.At(row, column) = products[pair].x;
      if (pairs.Joins(row, column + 1)) triangle.At(row, column + 1) = products[pair].y;
    });
  }

  GDN_DEVICE void StoreProducts() const {
    if (Group() == 1) {
      Triangle& p = shared_.products[0];
      StorePacked(chunk_.PackedTile(problem_.scores), Round<Element>([&](int pair) {
                    const int row = RowOf(pair);
                    const int column = ColumnOf(pair);
                    return UpToDiagonal(pair, {p.At(row, column), p.At(row, column + 1)});
                  }),
                  shared_.queries[0]);
    } else if constexpr (Kind::kDelta) {
      if (ptx::Thread() == 0 && problem_.token_values != nullptr)
        problem_.token_values[chunk_.index()].likeness = shared_.products[1].At(1, 0);
      shared_.products[1].template StoreInverse<Element>(chunk_.PackedTile(problem_.inverses),
                                                         shared_.erasers[0]);
    }
  }

  const Problem& problem_;
  const Chunk& chunk_;
  Shared& shared_;
  Words q_[kPieces];
  Words k_[kPieces];
  Words b_[kPieces];
};

}  // namespace assay::gdn
