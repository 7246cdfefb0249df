// What a step of a scan multiplies the state by.
#pragma once

#include "chunk/place.cuh"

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

  template <bool kForLater = false>
  GDN_DEVICE void StoreState(const Chunk& chunk, Bits* states, int first_value) {
    Bits* images = chunk.ImagesOfState<Kind>(states, first_value / kChunk);
    Unrolled<kTiles>([&](int tile) {
      StoreImage<kGroupThreads, kForLater>(images + tile * kTileElements, state(tile));
    });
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
  GDN_DEVICE explicit Weights(const float (&factor)[kChunk]) : factor_(factor) {
    // A wide state leaves no registers to read them ahead.
    if (Kind::kChannelDecay || Kind::kWide) return;
    Unrolled<kColumns>([&](int index) { own_[index] = PairAt(factor, ColumnOf(2 * index)); });
  }

  GDN_DEVICE Pair operator()(Pair values, int pair) const {
    if (Kind::kChannelDecay) return values;
    return values * (Kind::kWide ? PairAt(factor_, ColumnOf(pair)) : own_[pair / 2]);
  }

 private:
  static constexpr int kColumns = Fragment<>::kPairs / 2;

  const float* factor_;
  Pair own_[kColumns] = {};
};

// w v, transposed. `w` is read only if the gates are by channel.
template <typename Kind, typename Element>
GDN_DEVICE Fragment<> Written(bool channel_gates, const Rounded<Element>& v, const Tile& w) {
  if (!Kind::kChannelDecay || !channel_gates) return Compute([&](int pair) { return v[pair]; });
  const auto gates = ReadTile<Element, true>(w);
  return Compute([&](int pair) { return v[pair] * gates[pair]; });
}

// Starts `product` as `exact` times T or its transpose. Channel decay rounds more operands, and
// makes up for that here, by a second product with what rounding leaves of `exact`.
template <typename Kind, typename AnyCores, typename Sum, typename High, typename Low,
          typename Right>
GDN_DEVICE void StartSolving(AnyCores& cores, Sum& product, const Fragment<>& exact, High& high,
                             Low& low, Right inverse) {
  using Element = typename Kind::Element;
  constexpr bool kSplits = Kind::kChannelDecay && std::is_same_v<Element, BFloat16>;
  const auto rounded = Round<Element>([&](int pair) { return exact[pair]; });
  high.Write(rounded);
  if (kSplits) low.Write(Round<Element>([&](int pair) { return exact[pair] - rounded[pair]; }));
  cores.Start([&](auto mma) {
    mma(product, high, inverse, false);
    if (kSplits) mma(product, low, inverse, true);
  });
}

}  // namespace assay::gdn
