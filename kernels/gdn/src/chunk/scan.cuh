// What the forward scan and the reverse one share.
//
// A block carries 64 value channels of one head's state through a sequence. It holds the state
// transposed, so that every left operand comes from the accumulator before it and never passes
// through shared memory. One group multiplies, and the other fetches and stores around it.
#pragma once

#include "chunk/place.cuh"
#include "tile/cores.cuh"

namespace assay::gdn {

// For a grid of sequences by value heads by value tiles.
struct ScanPlace {
  GDN_DEVICE explicit ScanPlace(const Problem& problem) {
    const int tiles = static_cast<int>(TilesFor(problem.value_dim));
    value_tile = ptx::Block() % tiles;
    sequence_head = ptx::Block() / tiles;
    head = sequence_head % problem.value_heads;
    sequence = Sequence::Numbered(problem, sequence_head / problem.value_heads);
  }

  GDN_DEVICE int first_value() const { return value_tile * kChunk; }

  Sequence sequence;
  int head;
  int sequence_head;
  int value_tile;
};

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

  // `first` may be null, for zeros.
  GDN_DEVICE CarriedState(const ScanCores<Kind>& cores, const Problem& problem,
                          const ScanPlace& place, const float* first, float scale)
      : problem_(problem), place_(place), low_(cores), high_(cores) {
    ForEachTile([&](int tile, auto& part) {
      part.sum.Write(Compute([&](int pair) {
        if (first == nullptr || !Has(tile, pair)) return Pair{};
        const float* values = first + IndexOf(tile, pair);
        return Pair{values[0], values[problem.value_dim]} * scale;
      }));
    });
  }

  GDN_DEVICE void Store(float* last, float scale) {
    if (last == nullptr) return;
    ForEachTile([&](int tile, auto& part) {
      const Fragment<> state = part.sum.Read();
      ForEachPair([&](int pair) {
        if (!Has(tile, pair)) return;
        float* values = last + IndexOf(tile, pair);
        values[0] = state[pair].x * scale;
        values[problem_.value_dim] = state[pair].y * scale;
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

  // `of_head` is the first of the factors.
  GDN_DEVICE void Decay(const Factors& factors, float of_head) {
    ForEachTile([&](int tile, auto& part) {
      const Fragment<> state = part.sum.Read();
      part.sum.Write(Compute([&](int pair) {
        return state[pair] * (Kind::kChannelDecay
                                  ? PairAt(factors.decay, tile * kChunk + ColumnOf(pair))
                                  : Both(of_head));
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
    GDN_DEVICE explicit Part(const ScanCores<Kind>& cores) : sum(cores), rounded(cores) {}

    Accumulator<kChunk, kTile * kChunk> sum;
    Operand<Element, kRoundedStateColumn + kTile * kOperandColumns> rounded;
  };

  GDN_DEVICE bool Has(int tile, int pair) const {
    return tile * kChunk + ColumnOf(pair) < problem_.key_dim &&
           place_.first_value() + RowOf(pair) < problem_.value_dim;
  }

  GDN_DEVICE int64_t IndexOf(int tile, int pair) const {
    const int64_t key =
        int64_t{place_.sequence_head} * problem_.key_dim + tile * kChunk + ColumnOf(pair);
    return key * problem_.value_dim + place_.first_value() + RowOf(pair);
  }

  const Problem& problem_;
  const ScanPlace& place_;
  Part<0> low_;
  Part<1> high_;
  Rounded<Element> rounded_[Kind::kKeyTiles];
};

// Runs a Pass, which has a Stage with Fetch and Store, kReverse, Step and Finish. A step leaves its
// results in its stage, and each thread stores the pieces that it will fetch next.
//
// A step reads shared memory first, since later reads queue behind the other group's transfers.
template <typename Pass>
struct Scan {
  using Stage = typename Pass::Stage;
  static constexpr int kThreads = 2 * kGroupThreads;
  static constexpr int kBlocksPerSm = 1;
  static constexpr int kStages = 3 * (sizeof(Stage) + 2048) <= kMostSharedBytes ? 3 : 2;

  struct Shared {
    Stage stages[kStages];
    Factors factors[kStages];
    CoresShared cores;
  };

  static GDN_DEVICE void Run(const Problem& problem, Shared& shared) {
    const ScanPlace place(problem);
    if (Group() == 0) {
      Multiply(problem, place, shared);
    } else {
      Move(problem, place, shared);
    }
  }

  // The chunks in the order of the steps.
  struct Route {
    GDN_DEVICE Route(const Problem& problem, const ScanPlace& place)
        : first(problem, place.sequence, 0, place.head), steps(place.sequence.chunks()) {}

    GDN_DEVICE Chunk At(int step) const {
      return first.After(Pass::kReverse ? steps - 1 - step : step);
    }

    Chunk first;
    int steps;
  };

  // The stage for this step is ready, and the step before has ended.
  static GDN_DEVICE void Meet() { ptx::SyncAt(kScanBarrier, kThreads); }

  static GDN_DEVICE void Multiply(const Problem& problem, const ScanPlace& place, Shared& shared) {
    ScanCores<typename Pass::Kind> cores(shared.cores);
    Pass pass(cores, problem, place);
    const Route route(problem, place);
    GDN_ROLLED
    for (int step = 0; step < route.steps; ++step) {
      Meet();
      pass.Step(shared.stages[step % kStages], shared.factors[step % kStages]);
    }
    Meet();
    pass.Finish();
  }

  static GDN_DEVICE void Move(const Problem& problem, const ScanPlace& place, Shared& shared) {
    const Route route(problem, place);
    GDN_ROLLED
    for (int step = 1 - kStages; step <= route.steps; ++step) {
      if (step >= 0) {
        FinishFetching<kStages - 2>();
        Meet();
      }
      const int ahead = step + kStages - 1;
      Stage& stage = shared.stages[ahead % kStages];
      if (step > 0) stage.Store(problem, route.At(step - 1), place.first_value());
      if (ahead < route.steps) {
        const Chunk chunk = route.At(ahead);
        stage.Fetch(problem, chunk, place.first_value());
        FetchFactors(shared.factors[ahead % kStages], problem.factors[chunk.index()]);
      }
      ptx::CommitCopies();
    }
  }

  static GDN_DEVICE void FetchFactors(Factors& to, const Factors& from) {
    const int piece = ThreadInGroup();
    if (piece >= static_cast<int>(sizeof(Factors) / sizeof(Words))) return;
    ptx::CopyAsync(reinterpret_cast<Words*>(&to) + piece,
                   reinterpret_cast<const Words*>(&from) + piece, true);
  }
};

}  // namespace assay::gdn
