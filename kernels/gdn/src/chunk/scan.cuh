// What the forward scan and the reverse one share.
//
// A block carries 64 value channels of one head's state through a span. It holds the state
// transposed, so that every left operand comes from the accumulator before it and never passes
// through shared memory. One group multiplies, and the other fetches and stores around it.
#pragma once

#include <algorithm>

#include "chunk/spans.cuh"
#include "tile/cores.cuh"

namespace assay::gdn {

// The right operands of a chunk. Under one decay a head they are raw, and `Factors` complete them.
template <typename Kind>
struct ScanOperands {
  static constexpr int kTiles = Kind::kKeyTiles;
  static constexpr int kKeyLike = Kind::kChannelDecay ? Kind::kOperands : 2;

  GDN_DEVICE void Fetch(const Problem& problem, const Chunk& chunk) {
    if constexpr (Kind::kChannelDecay) {
      Unrolled<kKeyLike>([&](int operand) {
        FetchPacked<kGroupThreads>(key_like[operand],
                                   chunk.PackedOperand<Kind>(static_cast<DecayedOperand>(operand)));
      });
    } else {
      FetchRows<kGroupThreads>(key_like[kDecayedQuery], chunk.KeyRows(problem.q));
      FetchRows<kGroupThreads>(key_like[kDecayedKey], chunk.KeyRows(problem.k));
    }
    FetchPacked<kGroupThreads>(scores(), chunk.PackedTile(problem.scores));
    if (Kind::kDelta) FetchPacked<kGroupThreads>(inverse(), chunk.PackedTile(problem.inverses));
  }

  // A step leaves the state that it started from in the place of the queries.
  GDN_DEVICE Tile& state(int tile) { return key_like[kDecayedQuery][tile]; }

  GDN_DEVICE void StoreState(const Chunk& chunk, Bits* states, int first_value) {
    Bits* packed = chunk.PackedState<Kind>(states, first_value / kChunk);
    Unrolled<kTiles>(
        [&](int tile) { StorePacked<kGroupThreads>(packed + tile * kTileElements, state(tile)); });
  }

  GDN_DEVICE const Tile& query(int tile) const { return key_like[kDecayedQuery][tile]; }
  GDN_DEVICE const Tile& key(int tile) const { return key_like[kDecayedKey][tile]; }
  GDN_DEVICE const Tile& eraser(int tile) const { return key_like[kKeyLike - 1][tile]; }
  GDN_DEVICE Tile& scores() { return square[0]; }
  // Transposed.
  GDN_DEVICE Tile& inverse() { return square[Kind::kDelta ? 1 : 0]; }

  Tile key_like[kKeyLike][kTiles];
  Tile square[Kind::kDelta ? 2 : 1];
};

// Scales columns that are tokens, by a factor that channel decay has put in the operand already.
template <typename Kind>
class Weights {
 public:
  GDN_DEVICE explicit Weights(const float (&factor)[kChunk]) {
    if (Kind::kChannelDecay) return;
    Unrolled<kColumns>([&](int index) { own_[index] = PairAt(factor, ColumnOf(2 * index)); });
  }

  GDN_DEVICE Pair operator()(Pair values, int pair) const {
    return Kind::kChannelDecay ? values : values * own_[pair / 2];
  }

 private:
  static constexpr int kColumns = Fragment<>::kPairs / 2;

  Pair own_[kColumns] = {};
};

// w v, transposed. `w` is read only if the gates are by channel.
template <typename Kind, typename Element>
GDN_DEVICE Fragment<> Written(bool channel_gates, const Rounded<Element>& v, const Tile& w,
                              const Factors& factors) {
  if (!Kind::kChannelDecay) return Compute([&](int pair) { return v[pair]; });
  if (channel_gates) {
    const auto gates = ReadTile<Element, true>(w);
    return Compute([&](int pair) { return v[pair] * gates[pair]; });
  }
  return Compute([&](int pair) { return v[pair] * PairAt(factors.write, ColumnOf(pair)); });
}

// The columns of the scans' slots. The state and its rounded copy come first.
inline constexpr int kRoundedStateColumn = kMostKeyTiles * kChunk;
inline constexpr int kFirstFreeColumn = kRoundedStateColumn + kMostKeyTiles * kOperandColumns;

template <typename Kind>
using ScanCores = Cores<typename Kind::Element, 1, kMostColumns>;

// The state or its gradient, in fp32, and rounded as a left operand.
template <typename Kind>
class CarriedState {
 public:
  using Element = typename Kind::Element;

  template <typename AnyCores>
  GDN_DEVICE explicit CarriedState(const AnyCores& cores) : low_(cores), high_(cores) {}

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
    if (span.turn == 0 || span.problem.summarizes)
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

  GDN_DEVICE void MakeOperand() {
    ForEachTile([&](int tile, auto& part) {
      const Fragment<> state = part.sum.Read();
      rounded_[tile] = Round<Element>([&](int pair) { return state[pair]; });
      part.rounded.Write(rounded_[tile]);
    });
  }

  // Not under a step's first product, which ptxas would wait for.
  GDN_DEVICE void Decay(const Factors& factors) {
    ForEachTile([&](int tile, auto& part) {
      const Fragment<> state = part.sum.Read();
      part.sum.Write(Compute([&](int pair) {
        return state[pair] * (Kind::kChannelDecay
                                  ? PairAt(factors.decay, tile * kChunk + ColumnOf(pair))
                                  : Both(factors.decay[0]));
      }));
    });
  }

  // For the chunk's gradients. This warp must have waited for its last product with the queries.
  GDN_DEVICE void LeaveOperandIn(ScanOperands<Kind>& operands) const {
    SyncGroup();
    Unrolled<Kind::kKeyTiles>([&](int tile) { WriteTile(operands.state(tile), rounded_[tile]); });
  }

  // Calls visit(tile, part), where part.sum and part.rounded hold that key tile.
  template <typename Function>
  GDN_DEVICE void ForEachTile(const Function& visit) {
    visit(0, low_);
    if constexpr (Kind::kKeyTiles == 2) visit(1, high_);
  }

 private:
  template <int kTile>
  struct Part {
    template <typename AnyCores>
    GDN_DEVICE explicit Part(const AnyCores& cores) : sum(cores), rounded(cores) {}

    Accumulator<kChunk, kTile * kChunk> sum;
    Operand<Element, kRoundedStateColumn + kTile * kOperandColumns> rounded;
  };

  Part<0> low_;
  Part<1> high_;
  Rounded<Element> rounded_[Kind::kKeyTiles];
};

// Runs a Pass, which has a Stage with Fetch and Store, kReverse, kMostStages, Step and Finish. A
// step leaves its results in its stage, and each thread stores the pieces that it will fetch next.
//
// A step reads shared memory first, since later reads queue behind the other group's transfers.
template <typename Pass>
struct Scan {
  using Stage = typename Pass::Stage;
  using Place = SpanPlace<typename Pass::Kind, Pass::kReverse>;
  static constexpr int kThreads = 2 * kGroupThreads;
  static constexpr int kBlocksPerSm = 1;
  static constexpr int kStages =
      std::min<int>(Pass::kMostStages, kMostSharedBytes / (sizeof(Stage) + 2048));

  struct Shared {
    Stage stages[kStages];
    Factors factors[kStages];
    CoresShared cores;
  };

  static constexpr GDN_ANYWHERE int TurnsOf(const Problem& problem) {
    return problem.spans - (problem.summarizes ? 1 : 0);
  }

  static GDN_DEVICE void Run(const Problem& problem, Shared& shared) {
    const Place place(problem, TurnsOf(problem), TilesFor(problem.value_dim));
    if (Group() == 0) {
      Multiply(problem, place, shared);
    } else {
      Move(problem, place, shared);
    }
  }

  // The stage for this step is ready, and the step before has ended.
  static GDN_DEVICE void Meet() { ptx::SyncAt(kScanBarrier, kThreads); }

  static GDN_DEVICE void Multiply(const Problem& problem, const Place& place, Shared& shared) {
    ScanCores<typename Pass::Kind> cores(shared.cores);
    Pass pass(cores, problem, place);
    GDN_ROLLED
    for (int step = 0; step < place.steps; ++step) {
      Meet();
      pass.Step(shared.stages[step % kStages], shared.factors[step % kStages]);
    }
    Meet();
    pass.Finish();
  }

  static GDN_DEVICE void Move(const Problem& problem, const Place& place, Shared& shared) {
    GDN_ROLLED
    for (int step = 1 - kStages; step <= place.steps; ++step) {
      if (step >= 0) {
        FinishFetching<kStages - 2>();
        Meet();
      }
      const int ahead = step + kStages - 1;
      Stage& stage = shared.stages[ahead % kStages];
      if (step > 0 && !problem.summarizes)
        stage.Store(problem, place.At(step - 1), place.part * kChunk);
      if (ahead < place.steps) {
        const Chunk chunk = place.At(ahead);
        stage.Fetch(problem, chunk, place.part * kChunk);
        FetchWhole<kGroupThreads>(shared.factors[ahead % kStages], problem.factors[chunk.index()]);
      }
      ptx::CommitCopies();
    }
  }
};

}  // namespace assay::gdn
