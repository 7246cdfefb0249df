// The state that a scan carries from chunk to chunk.
#pragma once

#include "chunk/scan_operands.cuh"
#include "chunk/spans.cuh"
#include "tile/cores.cuh"

namespace assay::gdn {

// The columns of the scans' slots. The state and its rounded copy come first.
template <typename Kind>
inline constexpr int kRoundedStateColumn = (Kind::kWide ? kMostKeyTiles : kPartTiles) * kChunk;
template <typename Kind>
inline constexpr int kFirstFreeColumn = kRoundedStateColumn<Kind> + kPartTiles* kOperandColumns;

template <typename Kind>
using ScanCores = Cores<typename Kind::Element, 1, kMostColumns>;

// The state or its gradient, in fp32, and rounded as a left operand.
template <typename Kind>
class CarriedState {
 public:
  using Element = typename Kind::Element;

  template <typename AnyCores>
  GDN_DEVICE explicit CarriedState(const AnyCores& cores)
      : first_(cores), second_(cores), third_(cores), fourth_(cores) {}

  // From at(key, value).
  template <typename Function>
  GDN_DEVICE void Fill(const Function& at) {
    ForEachTile([&](int tile, auto& part) {
      part.sum.Write(Compute([&](int pair) {
        const int key = tile * kChunk + ColumnOf(pair);
        return Pair{at(key, RowOf(pair)), at(key + 1, RowOf(pair))};
      }));
    });
  }

  GDN_DEVICE void Load(const StateTile<const float>& from, float scale) {
    if (from.first == nullptr) return Fill([](int /*key*/, int /*value*/) { return 0.0F; });
    Fill([&](int key, int value) {
      return (from.Has(key, value) ? from.At(key, value) : 0) * scale;
    });
  }

  // These two have a row for each value channel. With kAdds, it keeps `diagonal` of what it has.
  template <bool kAdds = false>
  GDN_DEVICE void Load(const Rows<float>& from, float scale, const float* diagonal = nullptr) {
    const auto strip = from.From(RowOf(0), ColumnOf(0));
    ForEachTile([&](int tile, auto& part) {
      const Fragment<> before = kAdds ? part.sum.Read() : Fragment<>{};
      part.sum.Write(Compute([&](int pair) {
        const int row = pair % 2 * 8;
        const Pair read =
            (strip.Has(row) ? PairAt(strip.At(row), tile * kChunk + pair / 2 * 8) : Pair{}) * scale;
        return kAdds ? read + before[pair] * PairAt(diagonal, tile * kChunk + ColumnOf(pair))
                     : read;
      }));
    });
  }

  GDN_DEVICE void Store(const Rows<float>& to, float scale) {
    const auto strip = to.From(RowOf(0), ColumnOf(0));
    ForEachTile([&](int tile, auto& part) {
      const Fragment<> state = part.sum.Read();
      ForEachPair([&](int pair) {
        const int row = pair % 2 * 8;
        if (strip.Has(row))
          PairAt(strip.At(row), tile * kChunk + pair / 2 * 8) = state[pair] * scale;
      });
    });
  }

  // Once any chain has run. `given` is what the first turn starts from.
  template <bool kReverse>
  GDN_DEVICE void Start(const Span<Kind, kReverse>& span, const float* given, int first_value,
                        float scale) {
    if (Kind::kWide || span.turn == 0 || span.problem.summarizes)
      return Load(span.TileIn(span.turn == 0 ? given : nullptr, first_value), scale);
    const int first = HasChain<Kind>(span.problem) ? span.turn - 1 : 0;
    Load(span.AtTurn(first).SummaryRows(first_value), scale);
    GDN_ROLLED
    for (int turn = first + 1; !Kind::kDelta && turn < span.turn; ++turn) {
      const auto between = span.AtTurn(turn);
      Load<true>(between.SummaryRows(first_value), scale, between.Transition());
    }
  }

  GDN_DEVICE void Store(const StateTile<float>& to, float scale) {
    if (to.first == nullptr) return;
    ForEachTile([&](int tile, auto& part) {
      const Fragment<> state = part.sum.Read();
      ForEachPair([&](int pair) {
        const int key = tile * kChunk + ColumnOf(pair);
        if (!to.Has(key, RowOf(pair))) return;
        to.At(key, RowOf(pair)) = state[pair].x * scale;
        to.At(key + 1, RowOf(pair)) = state[pair].y * scale;
      });
    });
  }

  // Keys are multiplied as they are, so their norms, beta and the decay all go into the other
  // operand, which fp16 could lose. So from its decay until the step's end, the state and what is
  // added to it are raised by a power of two.
  GDN_DEVICE void Boost(const Factors& factors, bool is_reverse) {
    if (Kind::kBoosts) boost_ = factors.by_head.boost[is_reverse ? 1 : 0];
  }
  GDN_DEVICE float boost() const { return Kind::kBoosts ? boost_ : 1; }
  GDN_DEVICE void EndBoost() {
    if (!Kind::kBoosts) return;
    const float back = 1 / boost_;
    ForEachTile([&](int /*tile*/, auto& part) {
      const Fragment<> state = part.sum.Read();
      part.sum.Write(Compute([&](int pair) { return state[pair] * back; }));
    });
  }

  // A wide state has no room for its whole rounded copy. So each of its tiles in turn is made an
  // operand, decays, has the products of issue(mma, tile, part), and leaves its operand.
  template <typename AnyCores, typename Issue>
  GDN_DEVICE void PassWideTiles(AnyCores& cores, ScanOperands<Kind>& operands,
                                const Factors& factors, const Issue& issue) {
    if (!Kind::kWide) return;
    ForEachTile([&](int tile, auto& part) {
      MakeOperand(tile, part);
      Decay(tile, part, factors);
      cores.Start([&](auto mma) { issue(mma, tile, part); });
      cores.Wait();
      SyncGroup();
      WriteTile(operands.state(tile), rounded_[tile]);
    });
  }

  // These three do the same for all tiles of a narrow state at once.
  GDN_DEVICE void MakeOperand() {
    ForEachNarrowTile([&](int tile, auto& part) { MakeOperand(tile, part); });
  }

  // Not under a step's first product, which ptxas would wait for.
  GDN_DEVICE void Decay(const Factors& factors) {
    ForEachNarrowTile([&](int tile, auto& part) { Decay(tile, part, factors); });
  }

  // For the chunk's gradients. This warp must have waited for its last product with the queries.
  GDN_DEVICE void LeaveOperandIn(ScanOperands<Kind>& operands) {
    SyncGroup();
    ForEachNarrowTile(
        [&](int tile, auto& /*part*/) { WriteTile(operands.state(tile), rounded_[tile]); });
  }

  // Calls visit(tile, part), where part.sum and part.rounded hold that key tile.
  template <typename Function>
  GDN_DEVICE void ForEachTile(const Function& visit) {
    visit(0, first_);
    if constexpr (Kind::kKeyTiles > 1) visit(1, second_);
    if constexpr (Kind::kWide) {
      visit(2, third_);
      visit(3, fourth_);
    }
  }

  template <typename Function>
  GDN_DEVICE void ForEachNarrowTile(const Function& visit) {
    if (!Kind::kWide) ForEachTile(visit);
  }

 private:
  template <int kTile>
  struct Part {
    template <typename AnyCores>
    GDN_DEVICE explicit Part(const AnyCores& cores) : sum(cores), rounded(cores) {}

    Accumulator<kChunk, kTile % Kind::kKeyTiles * kChunk> sum;
    Operand<Element, kRoundedStateColumn<Kind> + kTile % kPartTiles * kOperandColumns> rounded;
  };

  template <typename AnyPart>
  GDN_DEVICE void MakeOperand(int tile, AnyPart& part) {
    const Fragment<> state = part.sum.Read();
    rounded_[tile] = Round<Element>([&](int pair) { return state[pair]; });
    part.rounded.Write(rounded_[tile]);
  }

  template <typename AnyPart>
  GDN_DEVICE void Decay(int tile, AnyPart& part, const Factors& factors) const {
    const Fragment<> state = part.sum.Read();
    part.sum.Write(Compute([&](int pair) {
      return state[pair] * (Kind::kChannelDecay
                                ? PairAt(factors.channel_decay, tile * kChunk + ColumnOf(pair))
                                : Both(factors.by_head.decay * boost()));
    }));
  }

  Part<0> first_;
  Part<1> second_;
  Part<2> third_;
  Part<3> fourth_;
  Rounded<Element> rounded_[Kind::kKeyTiles];
  float boost_ = 1;
};

}  // namespace assay::gdn
