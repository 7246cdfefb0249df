// Without the delta rule, a span's summary is the decayed sum of k v', or in reverse of q dO', and
// its transition is diagonal. The first span starts from the given state, and the others from
// zeros.
#pragma once

#include "backward/loss_scale.cuh"
#include "chunk/scan.cuh"

namespace assay::gdn {

template <typename Variant, bool kIsReverse>
class PlainSummaries {
 public:
  using Kind = Variant;
  using Element = typename Kind::Element;
  static_assert(!Kind::kDelta);
  static constexpr bool kReverse = kIsReverse;
  // A step is so short that a fetch takes several.
  static constexpr int kMostStages = 6;

  struct Stage {
    GDN_DEVICE void Fetch(const Problem& problem, const Chunk& chunk, int first_value) {
      if constexpr (Kind::kChannelDecay) {
        const DecayedOperand operand = kReverse ? kDecayedQuery : kDecayedKey;
        FetchPacked<kGroupThreads>(keys, chunk.PackedOperand<Kind>(operand));
      } else {
        FetchRows<kGroupThreads>(keys, chunk.KeyRows(kReverse ? problem.q : problem.k));
      }
      FetchRows<kGroupThreads>(values, chunk.ValueRows(kReverse ? problem.d_o : problem.v),
                               first_value);
    }

    GDN_DEVICE void Store(const Problem& /*problem*/, const Chunk& /*chunk*/, int /*value*/) {}

    Tile keys[Kind::kKeyTiles];
    Tile values;
  };

  GDN_DEVICE PlainSummaries(ScanCores<Kind>& cores, const Problem& problem,
                            const SpanPlace<Kind, kReverse>& place)
      : cores_(cores),
        place_(place),
        loss_scale_(kReverse ? LossScale<Kind>(problem, place.span.sequence_head) : 1),
        state_(cores) {
    const float* given = kReverse ? problem.d_final_state : problem.initial_state;
    state_.Start(place.span, given, place.part * kChunk, loss_scale_);
  }

  GDN_DEVICE void Step(Stage& stage, const Factors& factors) {
    const auto v = ReadTile<Element, true>(stage.values);
    const Weights<Kind> by_key(kReverse ? factors.by_head.query : factors.by_head.key);
    state_.Decay(factors);
    diagonal_ *= Kind::kChannelDecay ? factors.channel_decay[ThreadInGroup() % Kind::kKeyWidth]
                                     : factors.by_head.decay;
    Operand<Element, kFirstFreeColumn<Kind>> left(cores_);
    left.Write(Round<Element>([&](int pair) { return by_key(v[pair] * loss_scale_, pair); }));
    cores_.Start([&](auto mma) {
      state_.ForEachTile([&](int tile, auto& part) {
        mma(part.sum, left, SumDownColumns(stage.keys[tile]), true);
      });
    });
    cores_.Wait();
  }

  GDN_DEVICE void Finish() {
    const auto& span = place_.span;
    state_.Store(span.SummaryRows(place_.part * kChunk), 1 / loss_scale_);
    if (!kReverse && span.HasTransition() && place_.part == 0 && ThreadInGroup() < Kind::kKeyWidth)
      span.Transition()[ThreadInGroup()] = diagonal_;
  }

 private:
  ScanCores<Kind>& cores_;
  const SpanPlace<Kind, kReverse>& place_;
  float loss_scale_;
  float diagonal_ = 1;
  CarriedState<Kind> state_;
};

}  // namespace assay::gdn
