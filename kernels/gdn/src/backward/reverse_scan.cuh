// dR = T' (Kd dS + P' dO) and dS <- d dS + Qg' dO - Eg' dR from the last chunk to the first, all
// transposed. It leaves dR in `d_v`. Under the delta rule that still has the loss scale, and
// lacks any w or weakness, so the chunks' gradients finish it.
#pragma once

#include "backward/loss_scale.cuh"
#include "chunk/scan.cuh"

namespace assay::gdn {

template <typename Variant>
class ReversePass {
 public:
  using Kind = Variant;
  using Element = typename Kind::Element;
  static constexpr bool kReverse = true;
  static constexpr int kMostStages = 3;

  struct Stage {
    GDN_DEVICE void Fetch(const Problem& problem, const Chunk& chunk, int first_value) {
      operands.Fetch(problem, chunk);
      FetchRows<kGroupThreads>(d_o_then_d_r, chunk.ValueRows(problem.d_o), first_value);
    }

    GDN_DEVICE void Store(const Problem& problem, const Chunk& chunk, int first_value) {
      StoreRows<kGroupThreads>(chunk.ValueRows(problem.d_v), first_value, d_o_then_d_r);
      operands.StoreState(chunk, problem.d_states, first_value);
    }

    ScanOperands<Kind> operands;
    Tile d_o_then_d_r;
  };

  GDN_DEVICE ReversePass(ScanCores<Kind>& cores, const Problem& problem,
                         const SpanPlace<Kind, kReverse>& place)
      : cores_(cores),
        problem_(problem),
        place_(place),
        loss_scale_(LossScale<Kind>(problem, place.span.sequence_head)),
        d_state_(cores) {
    d_state_.Start(place.span, problem.d_final_state, place.part * kChunk, loss_scale_);
  }

  GDN_DEVICE void Step(Stage& stage, const Factors& factors) {
    ScanOperands<Kind>& operands = stage.operands;
    const auto d_o = ReadTile<Element, true>(stage.d_o_then_d_r);
    const Weights<Kind> by_query(factors.by_head.query);
    const Weights<Kind> by_key(factors.by_head.key);

    Work work(cores_);
    Second second(cores_);
    d_state_.Boost(factors, kReverse);
    const auto weigh_output = [&] {
      second.Write(Round<Element>(
          [&](int pair) { return by_query(d_o[pair] * (loss_scale_ * d_state_.boost()), pair); }));
    };
    const auto read_state = [&](auto mma, int tile, auto& part) {
      mma(work, part.rounded, SumAlongRows(operands.key(tile)), tile > 0);
    };
    const auto add_output = [&](auto mma, int tile, auto& part) {
      mma(part.sum, second, SumDownColumns(operands.query(tile)), true);
    };
    if (Kind::kWide) weigh_output();
    d_state_.PassWideTiles(cores_, operands, factors, [&](auto mma, int tile, auto& part) {
      read_state(mma, tile, part);
      add_output(mma, tile, part);
    });
    d_state_.MakeOperand();
    d_state_.Decay(factors);
    cores_.Start([&](auto mma) {
      d_state_.ForEachNarrowTile([&](int tile, auto& part) { read_state(mma, tile, part); });
    });

    FromOutput from_output(cores_);
    First first(cores_);
    first.Write(d_o);
    if (!Kind::kWide) weigh_output();
    cores_.Start([&](auto mma) {
      mma(from_output, first, SumDownColumns(operands.scores()), false);
      d_state_.ForEachNarrowTile([&](int tile, auto& part) { add_output(mma, tile, part); });
    });
    cores_.Wait();

    const Fragment<> by_state = work.Read();
    const Fragment<> by_output = from_output.Read();
    const float unscale = Kind::kDelta ? 1 : 1 / loss_scale_;
    const Fragment<> d_u = Compute([&](int pair) {
      return (by_key(by_state[pair], pair) + by_output[pair] * loss_scale_) * unscale;
    });
    if constexpr (Kind::kDelta) {
      Erase(d_u, stage, factors);
    } else {
      WriteTile<true>(stage.d_o_then_d_r, Round<Element>([&](int pair) { return d_u[pair]; }));
      d_state_.LeaveOperandIn(operands);
    }
  }

  GDN_DEVICE void Finish() {
    const auto& span = place_.span;
    const int first_value = place_.part * kChunk;
    if (!Kind::kWide && problem_.summarizes)
      return d_state_.Store(span.SummaryRows(first_value), 1 / loss_scale_);
    if (span.is_last())
      d_state_.Store(span.TileIn(problem_.d_initial_state, first_value), 1 / loss_scale_);
  }

 private:
  using FromOutput = Accumulator<kChunk, kFirstFreeColumn<Kind>>;
  using Work = Accumulator<kChunk, kFirstFreeColumn<Kind> + kChunk>;
  using First = Operand<Element, kFirstFreeColumn<Kind> + 2 * kChunk>;
  using Second = Operand<Element, kFirstFreeColumn<Kind> + 2 * kChunk + kOperandColumns>;

  GDN_DEVICE void Erase(const Fragment<>& d_u, Stage& stage, const Factors& factors) {
    ScanOperands<Kind>& operands = stage.operands;
    Work work(cores_);
    First left(cores_);
    Second low(cores_);
    StartSolving<Kind>(cores_, work, d_u, left, low, SumAlongRows(operands.inverse()));
    const Weights<Kind> by_eraser(factors.by_head.erase);
    d_state_.LeaveOperandIn(operands);
    cores_.Wait();

    const Fragment<> d_r = work.Read();
    const float factor = -d_state_.boost() * Weakness<Kind>(factors);
    left.Write(Round<Element>([&](int pair) { return by_eraser(d_r[pair] * factor, pair); }));
    cores_.Start([&](auto mma) {
      d_state_.ForEachTile([&](int tile, auto& part) {
        mma(part.sum, left, SumDownColumns(operands.eraser(tile)), true);
      });
    });
    WriteTile<true>(stage.d_o_then_d_r, Round<Element>([&](int pair) { return d_r[pair]; }));
    cores_.Wait();
    d_state_.EndBoost();
  }

  ScanCores<Kind>& cores_;
  const Problem& problem_;
  const SpanPlace<Kind, kReverse>& place_;
  float loss_scale_;
  CarriedState<Kind> d_state_;
};

}  // namespace assay::gdn
