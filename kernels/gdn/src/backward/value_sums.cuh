// The first half of a chunk's gradients: every sum over the value channels, 64 at a time, and what
// remains of dv and dw. A block has a group for each key tile.
#pragma once

#include "backward/loss_scale.cuh"
#include "backward/value_stages.cuh"
#include "chunk/tokens.cuh"
#include "tile/cores.cuh"

namespace assay::gdn {

inline constexpr int kGradientColumns = kMostColumns / kPartTiles;
inline constexpr int kStaggeredStarts = 8;

template <typename Kind>
struct GradientBlock {
  using Element = typename Kind::Element;
  static constexpr int kGroups = Kind::kKeyTiles;
  static constexpr int kThreads = kGroups * kGroupThreads;
  // A group makes dP or dA. A lone one makes both.
  static constexpr bool kMakesBoth = Kind::kDelta && kGroups == 1;
  using BlockCores = Cores<Element, kGroups, kGradientColumns + (kMakesBoth ? kChunk : 0)>;

  using Stages = ValueStages<Kind>;

  // What outlasts the stages.
  struct Kept {
    Tile q[kGroups];
    Tile k[kGroups];
    // The sum over value channels of S dS, in a part for each warp: by key channel, or by group.
    float through_state[kGroupWarps][Kind::kChannelDecay ? Kind::kKeyWidth : kGroups];
    // Of dq with q, and of dk with k, in a part for each group.
    Pair along[kGroups][kChunk];
    // Of this chunk and the next, in turn. In registers they would spill, and come back only after
    // all that is being fetched.
    Chunk::Place places[2];
    uint64_t arrivals[Stages::kCount];
    CoresShared cores;
  };

  // Whether the block has any chunk.
  static GDN_DEVICE bool Begin(const Problem& problem, Kept& kept, int index, int step) {
    if (ptx::Thread() == 0) kept.places[0] = Chunk::FirstOf(problem, index, step);
    if (problem.stagger > 0) ptx::Sleep(ptx::Block() % kStaggeredStarts * problem.stagger);
    ptx::SyncBlock();
    return kept.places[0].tokens_left > 0;
  }

  GDN_DEVICE Chunk chunk() const { return {problem, kept.places[turn]}; }
  // Once the value loop has found it.
  GDN_DEVICE Chunk next() const { return {problem, kept.places[turn ^ 1]}; }

  // A thread fetches the pieces that it stored for the chunk before.
  GDN_DEVICE void FetchQueriesAndKeys() const {
    FetchRows<kGroupThreads>(kept.q[group], KeyRows(problem.q), group * kChunk);
    FetchRows<kGroupThreads>(kept.k[group], KeyRows(problem.k), group * kChunk);
  }

  // The key channels that this launch takes, of a tensor by key head and of one by value head.
  template <typename Value>
  GDN_DEVICE Rows<Value> KeyRows(Value* tensor) const {
    return chunk().KeyRows(tensor).Beyond(FirstKey<Kind>(problem));
  }
  template <typename Value>
  GDN_DEVICE Rows<Value> ChannelRows(Value* tensor) const {
    return chunk().RowsOf(tensor, problem.key_dim).Beyond(FirstKey<Kind>(problem));
  }

  GDN_DEVICE bool IsLastPart() const { return !Kind::kIsPart || problem.first_key > 0; }
  // A part cannot see whole rows, and leaves that to FinishNormalizing.
  GDN_DEVICE bool Normalizes() const { return !Kind::kIsPart && problem.normalize; }

  // Adds what the part before has stored for tokens 2 * lane and the next, under the loss scale.
  GDN_DEVICE Pair WithPartBefore(Pair own, const Array& gradient) const {
    if (FirstKey<Kind>(problem) == 0) return own;
    return own + ReadLanesTokens<Element>(chunk(), gradient) * loss_scale;
  }

  GDN_DEVICE bool MakesDA() const { return Kind::kDelta && group == 1; }

  const Problem& problem;
  int turn;
  Kept& kept;
  const Tokens<Kind>& tokens;
  BlockCores& cores;
  int group;
  float loss_scale;
};

// Those with dO are not yet under the loss scale, and those with dR lack their minus sign.
template <typename Kind>
struct ValueSums {
  using Block = GradientBlock<Kind>;

  GDN_DEVICE explicit ValueSums(const typename Block::BlockCores& cores)
      : d_query(cores), d_erase(cores), d_key(cores), d_scores(cores), d_other_scores(cores) {
    d_query.Discard();
    d_erase.Discard();
    d_key.Discard();
    d_scores.Discard();
    d_other_scores.Discard();
  }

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
  using Stages = typename Block::Stages;
  using Stage = typename Stages::Stage;
  using Element = typename Kind::Element;

  // What the caller has asked for since the stages is not waited for until the loop ends.
  GDN_DEVICE ValueLoop(const Block& block, Stages& stages)
      : block_(block), problem_(block.problem), stages_(stages) {
    ptx::CommitCopies();
  }

  // Ends with a barrier, after which all of Kept is filled in. The next chunk is the first from
  // `ahead` further on, in steps of `step`. The stages are then being filled for it, or are free
  // under channel decay.
  GDN_DEVICE void Run(ValueSums<Kind>& sums, int ahead, int step) {
    Writes writes = ReadWrites(0);
    GDN_ROLLED
    for (int tile = 0; tile < value_tiles(); ++tile) {
      if (tile == 0 || tile >= kStages) {
        tile == 0 ? FinishFetching<1>() : FinishFetching<kStages - 1>();
        ptx::SyncBlock();
      }
      const Stage& stage = stages_.Await(tile);
      // First, since later reads queue behind the products.
      const States states = ReadStates(stage);
      Multiply(stage, sums, tile > 0);
      AddThroughState(states);
      if (tile == 0 && ptx::Thread() == 0)
        block_.kept.places[block_.turn ^ 1] =
            Chunk::FirstOf(problem_, block_.chunk().index() + ahead, step);
      // In the place of dR, which each part needs.
      if (finishes_values()) StoreValueGradients(stage, writes, tile);
      writes = ReadWrites(tile + 1);
      block_.cores.Wait();
      ptx::SyncBlock();
      const bool has_more = tile + kStages < value_tiles();
      if (Kind::kChannelDecay && !has_more) {
        ptx::CommitCopies();
      } else {
        const Chunk chunk(problem_, block_.kept.places[block_.turn ^ (has_more ? 0 : 1)]);
        stages_.Fetch(chunk, has_more ? tile + kStages : tile % kStages);
      }
    }
    KeepSums();
    value_tiles() < kStages ? FinishFetching<1>() : FinishFetching<kStages>();
    ptx::SyncBlock();
  }

 private:
  static constexpr int kThreads = Block::kThreads;
  using Own = Pieces<kThreads>;
  using OwnInGroup = Pieces<kGroupThreads>;
  static constexpr int kStages = Stages::kCount;
  enum { kDO = Stages::kDO, kU = Stages::kU, kDR = Stages::kDR };

  struct States {
    Words own[OwnInGroup::kEach];
    Words gradient[OwnInGroup::kEach];
  };

  struct Writes {
    Words v[Own::kEach];
    Words w[Own::kEach];
  };

  GDN_DEVICE int value_tiles() const { return TilesFor(problem_.value_dim); }
  GDN_DEVICE bool channel_gates() const {
    return Kind::kDelta && Kind::kChannelDecay && problem_.channel_gates;
  }
  GDN_DEVICE bool finishes_values() const {
    return (channel_gates() || (Kind::kDelta && Kind::kScalesLoss)) && block_.IsLastPart();
  }

  template <typename Value>
  GDN_DEVICE Strip<Value> ValueStrip(Value* tensor, int tile) const {
    return Own::StripOf(block_.chunk().ValueRows(tensor), tile * kChunk);
  }

  GDN_DEVICE Writes ReadWrites(int tile) const {
    Writes writes{};
    if (!channel_gates() || !block_.IsLastPart()) return writes;
    const auto v = ValueStrip(problem_.v, tile);
    const auto w = ValueStrip(static_cast<const Bits*>(problem_.w.data), tile);
    Unrolled<Own::kEach>([&](int piece) {
      writes.v[piece] = v.Read(Own::Down(piece));
      writes.w[piece] = w.Read(Own::Down(piece));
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

  GDN_DEVICE States ReadStates(const Stage& stage) const {
    States states{};
    if (!Kind::kDelta && problem_.d_g.data == nullptr) return states;
    Unrolled<OwnInGroup::kEach>([&](int piece) {
      states.own[piece] = *OwnInGroup::PieceOf(stage.state[block_.group], piece);
      states.gradient[piece] = *OwnInGroup::PieceOf(stage.d_state[block_.group], piece);
    });
    return states;
  }

  GDN_DEVICE void AddThroughState(const States& states) {
    Unrolled<OwnInGroup::kEach>([&](int piece) {
      Unrolled<4>([&](int word) {
        through_state_[word] += ptx::Unpack<Element>(states.own[piece].at[word]) *
                                ptx::Unpack<Element>(states.gradient[piece].at[word]);
      });
    });
  }

  GDN_DEVICE void StoreValueGradients(const Stage& stage, const Writes& writes, int tile) {
    const Strip<Bits> d_v = ValueStrip(problem_.d_v, tile);
    // The tokens' values may not have come yet.
    const float unscale =
        Weakness<Kind>(problem_.factors[block_.chunk().index()]) / block_.loss_scale;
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
        d_v.Write(down, d_r_times([](int /*word*/) { return 1.0F; }));
      }
    });
  }

  GDN_DEVICE void KeepSums() {
    if (!Kind::kChannelDecay) {
      const Pair all =
          through_state_[0] + through_state_[1] + through_state_[2] + through_state_[3];
      const float sum = SumOverLanes<1, kWarpThreads>(Sum(all));
      if (Lane() == 0) block_.kept.through_state[WarpInGroup()][block_.group] = sum;
      return;
    }
    float* own = block_.kept.through_state[WarpInGroup()] + block_.group * kChunk + Own::Column();
    Unrolled<4>([&](int word) {
      const Pair sum{SumOverLanes<8, kWarpThreads>(through_state_[word].x),
                     SumOverLanes<8, kWarpThreads>(through_state_[word].y)};
      if (Lane() < 8) PairAt(own, 2 * word) = sum;
    });
  }

  const Block& block_;
  const Problem& problem_;
  Stages& stages_;
  Pair through_state_[4] = {};
};

// dg takes Kd's part of each token from the tokens before it, as all tokens less the later ones.
// The last token precedes none, and under strong decay its rounding error would swamp the rest.
GDN_DEVICE bool DecaysUntilEnd(const Chunk& chunk, int token) { return token < chunk.length() - 1; }

// The diagonal of dR U' is beta times its gradient. For a large beta or alike keys that is more
// exact than the sum of its parts, which nearly cancels.
template <typename Kind>
GDN_DEVICE void StoreBetaGradient(const GradientBlock<Kind>& block, Pair diagonal, Pair own_sum,
                                  bool are_alike) {
  const float weakness = Weakness<Kind>(block.tokens);
  const Pair beta = PairAt(block.tokens.beta, 2 * Lane()) * weakness;
  const Pair summed = block.WithPartBefore(own_sum * (1 / weakness), block.problem.d_b);
  const float large = are_alike ? 0.25F : 0.9F;
  const Pair divided =
      diagonal * Pair{ptx::ReciprocalRoot(beta.x * beta.x), ptx::ReciprocalRoot(beta.y * beta.y)};
  const Pair d_beta{Select(beta.x > large, divided.x, summed.x),
                    Select(beta.y > large, divided.y, summed.y)};
  WriteLanesTokens<typename Kind::Element>(block.chunk(), block.problem.d_b,
                                           d_beta * (1 / block.loss_scale));
}

}  // namespace assay::gdn
