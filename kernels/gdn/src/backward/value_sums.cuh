// The first half of a chunk's gradients: every sum over the value channels, 64 at a time, and with
// them dv and dw. A block has a group for each key tile.
#pragma once

#include "backward/loss_scale.cuh"
#include "chunk/tokens.cuh"
#include "tile/cores.cuh"

namespace assay::gdn {

inline constexpr int kGradientColumns = kMostColumns / kMostKeyTiles;

template <typename Kind>
struct GradientBlock {
  using Element = typename Kind::Element;
  static constexpr int kGroups = Kind::kKeyTiles;
  static constexpr int kThreads = kGroups * kGroupThreads;
  // A group makes dP or dA. A lone one makes both.
  static constexpr bool kMakesBoth = Kind::kDelta && kGroups == 1;
  using BlockCores = Cores<Element, kGroups, kGradientColumns + (kMakesBoth ? kChunk : 0)>;

  struct Stage {
    // dO, U and, under the delta rule, dR.
    Tile rows[Kind::kDelta ? 3 : 2];
    Tile state[kGroups];
    Tile d_state[kGroups];
  };

  // What outlasts the stages.
  struct Kept {
    Tile q[kGroups];
    Tile k[kGroups];
    Tokens<Kind> tokens;
    // The sum over value channels of S dS, in a part for each warp.
    float through_state[kGroupWarps][Kind::kKeyWidth];
    // The sum over value channels of v dR.
    float d_write[kChunk];
    CoresShared cores;
  };

  GDN_DEVICE bool MakesDA() const { return Kind::kDelta && group == 1; }

  const Problem& problem;
  const Chunk& chunk;
  Kept& kept;
  BlockCores& cores;
  int group;
  float loss_scale;
};

// Those with dO are not yet under the loss scale, and those with dR lack their minus sign.
template <typename Kind>
struct ValueSums {
  using Block = GradientBlock<Kind>;

  GDN_DEVICE explicit ValueSums(const typename Block::BlockCores& cores)
      : d_query(cores), d_erase(cores), d_key(cores), d_scores(cores), d_other_scores(cores) {}

  // dO S', dR S' and U dS', for the group's key tile.
  Accumulator<kChunk, 0> d_query;
  Accumulator<kChunk, kChunk> d_erase;
  Accumulator<kChunk, 2 * kChunk> d_key;
  // dO U', or dR U' if the group makes dA.
  Accumulator<kChunk, 3 * kChunk> d_scores;
  // dR U', if the group makes both.
  Accumulator<kChunk, Block::kMakesBoth ? 4 * kChunk : 0> d_other_scores;
};

template <typename Kind>
class ValueLoop {
 public:
  using Block = GradientBlock<Kind>;
  using Stage = typename Block::Stage;
  using Element = typename Kind::Element;
  static constexpr int kStages = 2;

  // Starts fetching, and commits whatever else the caller has asked for with the first stage.
  GDN_DEVICE ValueLoop(const Block& block, Stage (&stages)[kStages])
      : block_(block), problem_(block.problem), chunk_(block.chunk), stages_(stages) {
    FetchRows<kThreads>(block.kept.q, chunk_.KeyRows(problem_.q));
    FetchRows<kThreads>(block.kept.k, chunk_.KeyRows(problem_.k));
    Unrolled<kStages>([&](int tile) { Fetch(tile); });
    block.kept.tokens.ReadGates(problem_, chunk_);
  }

  // Ends with a barrier, after which the stages are free and all of Kept is filled in.
  GDN_DEVICE void Run(ValueSums<Kind>& sums) {
    GDN_ROLLED
    for (int tile = 0; tile < value_tiles(); ++tile) {
      const Stage& stage = stages_[tile % kStages];
      const Writes writes = ReadWrites(tile);
      FinishFetching<kStages - 1>();
      ptx::SyncBlock();
      Multiply(stage, sums, tile > 0);
      AddThroughState(stage);
      if constexpr (Kind::kDelta) StoreValueGradients(stage, writes, tile);
      block_.cores.Wait();
      if (tile + kStages < value_tiles()) ptx::SyncBlock();
      Fetch(tile + kStages);
    }
    block_.kept.tokens.MeasureRows(problem_, block_.kept.q, block_.kept.k);
    KeepSums();
    ptx::SyncBlock();
  }

 private:
  static constexpr int kThreads = Block::kThreads;
  using Own = Pieces<kThreads>;
  using OwnInGroup = Pieces<kGroupThreads>;
  enum { kDO, kU, kDR = Kind::kDelta ? 2 : 0 };

  struct Writes {
    Words v[Own::kEach];
    Words w[Own::kEach];
  };

  GDN_DEVICE int value_tiles() const { return static_cast<int>(TilesFor(problem_.value_dim)); }
  GDN_DEVICE bool channel_gates() const { return Kind::kChannelDecay && problem_.channel_gates; }

  template <typename Value>
  GDN_DEVICE Strip<Value> ValueStrip(Value* tensor, int tile) const {
    return Own::StripOf(chunk_.ValueRows(tensor), tile * kChunk);
  }

  GDN_DEVICE void Fetch(int tile) {
    if (tile < value_tiles()) {
      Stage& stage = stages_[tile % kStages];
      const int first = tile * kChunk;
      const Bits* u = Kind::kDelta ? problem_.u : problem_.v;
      FetchRows<kThreads>(stage.rows[kDO], chunk_.ValueRows(problem_.d_o), first);
      FetchRows<kThreads>(stage.rows[kU], chunk_.ValueRows(u), first);
      if (Kind::kDelta) FetchRows<kThreads>(stage.rows[kDR], chunk_.ValueRows(problem_.d_v), first);
      FetchPacked<kThreads>(stage.state, chunk_.PackedState<Kind>(problem_.states, tile));
      FetchPacked<kThreads>(stage.d_state, chunk_.PackedState<Kind>(problem_.d_states, tile));
    }
    ptx::CommitCopies();
  }

  GDN_DEVICE Writes ReadWrites(int tile) const {
    Writes writes{};
    if (!Kind::kDelta) return writes;
    const auto v = ValueStrip(problem_.v, tile);
    const auto w = ValueStrip(static_cast<const Bits*>(problem_.w.data), tile);
    Unrolled<Own::kEach>([&](int piece) {
      writes.v[piece] = v.Read(Own::Down(piece));
      if (channel_gates()) writes.w[piece] = w.Read(Own::Down(piece));
    });
    return writes;
  }

  GDN_DEVICE void Multiply(const Stage& stage, ValueSums<Kind>& sums, bool add) const {
    const auto u = SumAlongRows(stage.rows[kU]);
    const auto d_r = SumAlongRows(stage.rows[kDR]);
    const auto state = SumDownColumns(stage.state[block_.group]);
    block_.cores.Start([&](auto mma) {
      mma(sums.d_scores, SumAlongRows(stage.rows[block_.MakesDA() ? kDR : kDO]), u, add);
      if (Block::kMakesBoth) mma(sums.d_other_scores, d_r, u, add);
      mma(sums.d_query, SumAlongRows(stage.rows[kDO]), state, add);
      if (Kind::kDelta) mma(sums.d_erase, d_r, state, add);
      mma(sums.d_key, u, SumDownColumns(stage.d_state[block_.group]), add);
    });
  }

  GDN_DEVICE void AddThroughState(const Stage& stage) {
    if (problem_.d_g.data == nullptr) return;
    Unrolled<OwnInGroup::kEach>([&](int piece) {
      const Words state = *OwnInGroup::PieceOf(stage.state[block_.group], piece);
      const Words d_state = *OwnInGroup::PieceOf(stage.d_state[block_.group], piece);
      Unrolled<4>([&](int word) {
        through_state_[word] +=
            ptx::Unpack<Element>(state.at[word]) * ptx::Unpack<Element>(d_state.at[word]);
      });
    });
  }

  GDN_DEVICE void StoreValueGradients(const Stage& stage, const Writes& writes, int tile) {
    const Strip<Bits> d_v = ValueStrip(problem_.d_v, tile);
    const float unscale = 1 / block_.loss_scale;
    Unrolled<Own::kEach>([&](int piece) {
      const int down = Own::Down(piece);
      const Words d_r = *Own::PieceOf(stage.rows[kDR], piece);
      const auto d_r_times = [&](const auto& factor_at) {
        return RoundPiece<Element>([&](int word) {
          return ptx::Unpack<Element>(d_r.at[word]) * unscale * factor_at(word);
        });
      };
      if (channel_gates()) {
        const auto w = [&](int word) { return ptx::Unpack<Element>(writes.w[piece].at[word]); };
        const auto v = [&](int word) { return ptx::Unpack<Element>(writes.v[piece].at[word]); };
        d_v.Write(down, d_r_times(w));
        ValueStrip(static_cast<Bits*>(problem_.d_w.data), tile).Write(down, d_r_times(v));
      } else {
        const float beta = block_.kept.tokens.beta[Own::Row(piece)];
        d_v.Write(down, d_r_times([&](int /*word*/) { return beta; }));
        d_write_[piece] += Dot<Element>(d_r, writes.v[piece]);
      }
    });
  }

  GDN_DEVICE void KeepSums() {
    float* own = block_.kept.through_state[WarpInGroup()] + block_.group * kChunk + Own::Column();
    Unrolled<4>([&](int word) {
      const Pair sum{SumOverLanes<8, kWarpThreads>(through_state_[word].x),
                     SumOverLanes<8, kWarpThreads>(through_state_[word].y)};
      if (Lane() < 8) PairAt(own, 2 * word) = sum;
    });
    if (!Kind::kDelta) return;
    Unrolled<Own::kEach>([&](int piece) {
      const float sum = Own::SumOfRow(d_write_[piece]);
      if (Own::LeadsRow()) block_.kept.d_write[Own::Row(piece)] = sum;
    });
  }

  const Block& block_;
  const Problem& problem_;
  const Chunk& chunk_;
  Stage (&stages_)[kStages];
  Pair through_state_[4] = {};
  float d_write_[Own::kEach] = {};
};

}  // namespace assay::gdn
