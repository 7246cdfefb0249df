// Turns the gradients of the normalised q and k into those of the inputs, and stores them.
#pragma once

#include "backward/value_sums.cuh"

namespace assay::gdn {

// For a thread's two rows of a fragment, as are all such pairs here.
GDN_DEVICE Pair OfRows(const float* values) { return {values[RowOf(0)], values[RowOf(1)]}; }
GDN_DEVICE float OfRow(Pair rows, int pair) { return pair % 2 == 0 ? rows.x : rows.y; }

// This thread's part of each row's product with the tile's row.
template <typename Element>
GDN_DEVICE Pair RowProducts(const Fragment<>& gradient, const Rounded<Element>& raw) {
  Pair sums[2] = {};
  ForEachPair([&](int pair) { sums[pair % 2] += gradient[pair] * raw[pair]; });
  return {Sum(sums[0]), Sum(sums[1])};
}

// Normalising takes from a row's gradient its part along the row itself. The results pass through
// the tiles of q and k. `once_synced` is called after the block's barrier.
template <typename Kind, typename Function>
GDN_DEVICE void StoreKeyGradients(const GradientBlock<Kind>& block, const Fragment<>& d_q,
                                  const Fragment<>& d_k, const Function& once_synced) {
  using Element = typename Kind::Element;
  // Asked again, or it would be spilled.
  const int group = Group();
  Tile& q = block.kept.q[group];
  Tile& k = block.kept.k[group];
  const auto raw_q = ReadTile<Element>(q);
  const auto raw_k = ReadTile<Element>(k);
  const Pair of_q = RowProducts(d_q, raw_q);
  const Pair of_k = RowProducts(d_k, raw_k);
  Unrolled<2>([&](int half) {
    const Pair along{SumOfRow(OfRow(of_q, half)), SumOfRow(OfRow(of_k, half))};
    if (LeadsRow()) block.kept.along[group][RowOf(half)] = along;
  });
  ptx::SyncBlock();
  once_synced();
  Pair along[2] = {};
  for (const auto& part : block.kept.along)
    Unrolled<2>([&](int half) { along[half] += part[RowOf(half)]; });

  const auto replace = [&](Tile& tile, const Rounded<Element>& raw, const Fragment<>& gradient,
                           const Norms& norms, Pair own_along) {
    const Pair factor = OfRows(norms.factor);
    const Pair part = block.Normalizes() ? own_along * factor * factor : Pair{};
    WriteTile(tile, Round<Element>([&](int pair) {
                return (gradient[pair] - raw[pair] * OfRow(part, pair)) *
                       OfRow(factor * (1 / block.loss_scale), pair);
              }));
  };
  replace(q, raw_q, d_q, block.tokens.query, {along[0].x, along[1].x});
  replace(k, raw_k, d_k, block.tokens.key, {along[0].y, along[1].y});
  SyncGroup();

  const Problem& problem = block.problem;
  const auto store = [&](Bits* whole, Bits* parts, const Tile& tile) {
    const Rows<Bits> rows = Kind::kChannelDecay
                                ? block.ChannelRows(problem.group > 1 ? parts : whole)
                                : block.KeyRows(whole);
    StoreRows<kGroupThreads>(rows, group * kChunk, tile);
  };
  store(problem.d_q, problem.d_q_parts, q);
  store(problem.d_k, problem.d_k_parts, k);
}

}  // namespace assay::gdn
