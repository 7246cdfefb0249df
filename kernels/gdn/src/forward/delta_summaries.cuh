// Under the delta rule, carries only the state through each span but the last: from zeros for its
// summary, and with v = 0 from the identity for its transition. The first span starts from the
// given state. The reverse scan's summaries take all of that scan's products, so it makes them.
#pragma once

#include "chunk/scan.cuh"

namespace assay::gdn {

// Each group takes a tile of value channels or, after those, of the identity's.
template <typename Kind>
class DeltaSummaries {
 public:
  static_assert(Kind::kDelta);
  using Element = typename Kind::Element;
  static constexpr int kThreads = kMostGroups * kGroupThreads;
  static constexpr int kBlocksPerSm = 1;
  static constexpr bool kMayHaveW = Kind::kChannelDecay;
  static constexpr int kStages = kMayHaveW ? 3 : 4;

  struct Stage {
    // Keys, and then erasers if they differ.
    Tile keys[kMayHaveW ? 2 : 1][Kind::kKeyTiles];
    Tile values[kMostGroups][kMayHaveW ? 2 : 1];
    Tile inverse;
  };

  struct Shared {
    Stage stages[kStages];
    Factors factors[kStages];
    CoresShared cores;
  };

  static constexpr GDN_ANYWHERE int PartsOf(const Problem& problem) {
    const int tiles = TilesFor(problem.value_dim) + Kind::kKeyTiles;
    return (tiles + kMostGroups - 1) / kMostGroups;
  }

  static GDN_DEVICE void Run(const Problem& problem, Shared& shared) {
    const Place place(problem, problem.spans - 1, PartsOf(problem));
    const bool has_values = place.part * kMostGroups * kChunk < problem.value_dim;
    if (!has_values && !place.span.HasTransition()) return;
    BlockCores cores(shared.cores);
    DeltaSummaries own(problem, place, cores);
    own.Start();
    GDN_ROLLED
    for (int step = 0; step < kStages - 1; ++step) own.Fetch(shared, step);
    GDN_ROLLED
    for (int step = 0; step < place.steps; ++step) {
      FinishFetching<kStages - 2>();
      ptx::SyncBlock();
      own.Step(shared.stages[step % kStages], shared.factors[step % kStages],
               [&] { own.Fetch(shared, step + kStages - 1); });
    }
    own.Finish();
  }

 private:
  using Place = SpanPlace<Kind, false>;
  using BlockCores = Cores<Element, kMostGroups, kMostColumns / kMostGroups>;
  using Work = Accumulator<kChunk, kFirstFreeColumn<Kind>>;
  // In the place of the rounded state, which only a step's first product reads.
  using Left = Operand<Element, kRoundedStateColumn<Kind>>;
  using Low = Operand<Element, kRoundedStateColumn<Kind> + kOperandColumns>;

  GDN_DEVICE DeltaSummaries(const Problem& problem, const Place& place, BlockCores& cores)
      : problem_(problem),
        place_(place),
        cores_(cores),
        state_(cores),
        group_(Group()),
        first_value_((place.part * kMostGroups + group_) * kChunk),
        first_key_(first_value_ - TilesFor(problem.value_dim) * kChunk) {}

  GDN_DEVICE void Start() {
    if (first_key_ >= 0)
      return state_.Fill([&](int key, int value) { return key == first_key_ + value ? 1.0F : 0; });
    const float* given = place_.span.turn == 0 ? problem_.initial_state : nullptr;
    state_.Load(place_.span.TileIn(given, first_value_), 1);
  }

  GDN_DEVICE void Fetch(Shared& shared, int step) const {
    if (step < place_.steps) {
      const Chunk chunk = place_.At(step);
      Stage& stage = shared.stages[step % kStages];
      if constexpr (Kind::kChannelDecay) {
        FetchPacked<kThreads>(stage.keys[0], chunk.PackedOperand<Kind>(kDecayedKey));
      } else {
        FetchRows<kThreads>(stage.keys[0], chunk.KeyRows(problem_.k));
      }
      Tile* values = stage.values[group_];
      FetchRows<kGroupThreads>(values[0], chunk.ValueRows(problem_.v), first_value_);
      if constexpr (kMayHaveW) {
        FetchPacked<kThreads>(stage.keys[1], chunk.PackedOperand<Kind>(kDecayedErase));
        const auto w = chunk.ValueRows(static_cast<const Bits*>(problem_.w.data));
        if (problem_.channel_gates) FetchRows<kGroupThreads>(values[1], w, first_value_);
      }
      FetchPacked<kThreads>(stage.inverse, chunk.PackedTile(problem_.inverses));
      FetchWhole<kThreads>(shared.factors[step % kStages], problem_.factors[chunk.index()]);
    }
    ptx::CommitCopies();
  }

  // It calls `fetch` while it would otherwise wait for a product.
  template <typename Function>
  GDN_DEVICE void Step(const Stage& stage, const Factors& factors, const Function& fetch) {
    const auto v = ReadTile<Element, true>(stage.values[group_][0]);
    const Weights<Kind> by_key(factors.by_head.key);
    Left left(cores_);
    Work work(cores_);
    state_.MakeOperand();
    cores_.Start([&](auto mma) {
      state_.ForEachTile([&](int tile, auto& part) {
        mma(work, part.rounded, SumAlongRows(stage.keys[kMayHaveW ? 1 : 0][tile]), tile > 0);
      });
    });
    const Fragment<> written =
        Written<Kind>(problem_.channel_gates, v, stage.values[group_][kMayHaveW ? 1 : 0]);
    const Weights<Kind> by_eraser(factors.by_head.erase);
    cores_.Wait();
    const Fragment<> erased = work.Read();
    const Fragment<> rest = Compute([&](int pair) {
      return (written[pair] - by_eraser(erased[pair], pair)) * Weakness<Kind>(factors);
    });
    Low low(cores_);
    StartSolving<Kind>(cores_, work, rest, left, low, SumDownColumns(stage.inverse));
    state_.Boost(factors, false);
    state_.Decay(factors);
    cores_.Wait();
    const Fragment<> u = work.Read();
    left.Write(Round<Element>([&](int pair) { return by_key(u[pair] * state_.boost(), pair); }));
    cores_.Start([&](auto mma) {
      state_.ForEachTile([&](int tile, auto& part) {
        mma(part.sum, left, SumDownColumns(stage.keys[0][tile]), true);
      });
    });
    fetch();
    cores_.Wait();
    state_.EndBoost();
  }

  GDN_DEVICE void Finish() {
    constexpr int kWidth = Kind::kKeyWidth;
    const auto& span = place_.span;
    if (first_key_ < 0) state_.Store(span.SummaryRows(first_value_), 1);
    if (!span.HasTransition()) return;
    float* transition = span.Transition();
    if (0 <= first_key_ && first_key_ < kWidth) {
      state_.Store(Rows<float>{transition + first_key_ * kWidth, kWidth, kChunk, kWidth}, 1);
      state_.Store(
          StateTile<float>{transition + kWidth * kWidth + first_key_, kWidth, kWidth, kChunk}, 1);
    }
  }

  const Problem& problem_;
  const Place& place_;
  BlockCores& cores_;
  CarriedState<Kind> state_;
  int group_;
  int first_value_;
  // Of the identity. It is negative for a tile of values.
  int first_key_;
};

}  // namespace assay::gdn
