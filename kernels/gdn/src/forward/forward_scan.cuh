// U = T (w v - Eg S), O = Qg S + P U and S <- d S + Kd' U for each chunk in turn, all transposed.
#pragma once

#include "chunk/scan.cuh"

namespace assay::gdn {

template <typename Variant>
class ForwardPass {
 public:
  using Kind = Variant;
  using Element = typename Kind::Element;
  static constexpr bool kReverse = false;
  static constexpr int kMostStages = 3;

  struct Stage {
    GDN_DEVICE void Fetch(const Problem& problem, const Chunk& chunk, int first_value) {
      operands.Fetch(problem, chunk);
      FetchRows<kGroupThreads>(v_then_o(), chunk.ValueRows(problem.v), first_value);
      if (Kind::kChannelDecay && Kind::kDelta && problem.channel_gates) {
        const auto w = chunk.ValueRows(static_cast<const Bits*>(problem.w.data));
        FetchRows<kGroupThreads>(w_then_u(), w, first_value);
      }
    }

    GDN_DEVICE void Store(const Problem& problem, const Chunk& chunk, int first_value) {
      StoreRows<kGroupThreads>(chunk.ValueRows(problem.o), first_value, v_then_o());
      if (Kind::kDelta && problem.u != nullptr)
        StoreImage<kGroupThreads, true>(chunk.ImageOfU(first_value / kChunk), w_then_u());
      if (problem.states != nullptr)
        operands.template StoreState<true>(chunk, problem.states, first_value);
    }

    GDN_DEVICE Tile& v_then_o() { return values[0]; }
    GDN_DEVICE Tile& w_then_u() { return values[Kind::kDelta ? 1 : 0]; }

    ScanOperands<Kind> operands;
    Tile values[Kind::kDelta ? 2 : 1];
  };

  GDN_DEVICE ForwardPass(ScanCores<Kind>& cores, const Problem& problem,
                         const SpanPlace<Kind, kReverse>& place)
      : cores_(cores), problem_(problem), place_(place), state_(cores) {
    state_.Start(place.span, problem.initial_state, place.part * kChunk, 1);
  }

  GDN_DEVICE void Step(Stage& stage, const Factors& factors) {
    ScanOperands<Kind>& operands = stage.operands;
    const auto v = ReadTile<Element, true>(stage.v_then_o());
    const Weights<Kind> by_query(factors.by_head.query);
    const Weights<Kind> by_key(factors.by_head.key);

    Output output(cores_);
    Work work(cores_);
    const auto read_state = [&](auto mma, int tile, auto& part) {
      if (Kind::kDelta) mma(work, part.rounded, SumAlongRows(operands.eraser(tile)), tile > 0);
      mma(output, part.rounded, SumAlongRows(operands.query(tile)), tile > 0);
    };
    state_.Boost(factors, kReverse);
    state_.PassWideTiles(cores_, operands, factors, read_state);
    state_.MakeOperand();
    state_.Decay(factors);
    cores_.Start([&](auto mma) {
      state_.ForEachNarrowTile([&](int tile, auto& part) { read_state(mma, tile, part); });
    });

    First first(cores_);
    Second second(cores_);
    Rounded<Element> u = v;
    if constexpr (Kind::kDelta) {
      const Fragment<> written = Written<Kind>(problem_.channel_gates, v, stage.w_then_u());
      const Weights<Kind> by_eraser(factors.by_head.erase);
      cores_.Wait();
      const Fragment<> erased = work.Read();
      const Fragment<> rest = Compute([&](int pair) {
        return (written[pair] - by_eraser(erased[pair], pair)) * Weakness<Kind>(factors);
      });
      StartSolving<Kind>(cores_, work, rest, first, second, SumDownColumns(operands.inverse()));
      Scale(output, by_query);
      cores_.Wait();
      const Fragment<> exact = work.Read();
      u = Round<Element>([&](int pair) { return exact[pair]; });
      second.Write(
          Round<Element>([&](int pair) { return by_key(exact[pair] * state_.boost(), pair); }));
    } else {
      second.Write(Round<Element>([&](int pair) { return by_key(v[pair], pair); }));
      cores_.Wait();
      Scale(output, by_query);
    }

    first.Write(u);
    cores_.Start([&](auto mma) {
      mma(output, first, SumAlongRows(operands.scores()), true);
      state_.ForEachTile([&](int tile, auto& part) {
        mma(part.sum, second, SumDownColumns(operands.key(tile)), true);
      });
    });
    state_.LeaveOperandIn(operands);
    if (Kind::kDelta) WriteTile<true>(stage.w_then_u(), u);
    cores_.Wait();
    state_.EndBoost();
    const Fragment<> o = output.Read();
    WriteTile<true>(stage.v_then_o(), Round<Element>([&](int pair) { return o[pair]; }));
  }

  GDN_DEVICE void Finish() {
    if (place_.span.is_last())
      state_.Store(place_.span.TileIn(problem_.final_state, place_.part * kChunk), 1);
  }

 private:
  using Output = Accumulator<kChunk, kFirstFreeColumn<Kind>>;
  using Work = Accumulator<kChunk, kFirstFreeColumn<Kind> + kChunk>;
  using First = Operand<Element, kFirstFreeColumn<Kind> + 2 * kChunk>;
  using Second = Operand<Element, kFirstFreeColumn<Kind> + 2 * kChunk + kOperandColumns>;

  static GDN_DEVICE void Scale(Output& output, const Weights<Kind>& weights) {
    if (Kind::kChannelDecay) return;
    const Fragment<> read = output.Read();
    output.Write(Compute([&](int pair) { return weights(read[pair], pair); }));
  }

  ScanCores<Kind>& cores_;
  const Problem& problem_;
  const SpanPlace<Kind, kReverse>& place_;
  CarriedState<Kind> state_;
};

}  // namespace assay::gdn
