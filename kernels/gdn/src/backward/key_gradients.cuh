// The last step of a chunk's gradients, under either kind of decay.
#pragma once

#include "backward/value_sums.cuh"

namespace assay::gdn {

// `tiles` hold the gradient as if the normalising factor were a constant. What that leaves out is
// the part along the row itself.
template <typename Kind>
GDN_DEVICE void StoreKeyGradient(const GradientBlock<Kind>& block,
                                 const Tile (&tiles)[Kind::kKeyTiles], const Norms& norms,
                                 const Bits* input, Bits* gradient) {
  using Element = typename Kind::Element;
  using Own = Pieces<GradientBlock<Kind>::kThreads>;
  const Rows<Bits> to = block.chunk.RowsOf(gradient, block.problem.key_dim);
  const Rows<const Bits> from = block.chunk.KeyRows(input);
  Unrolled<Own::kEach>([&](int piece) {
    const int row = Own::Row(piece);
    Words result[Kind::kKeyTiles];
    Unrolled<Kind::kKeyTiles>([&](int tile) { result[tile] = *Own::PieceOf(tiles[tile], piece); });
    if (block.problem.normalize) {
      Words raw[Kind::kKeyTiles];
      float along = 0;
      Unrolled<Kind::kKeyTiles>([&](int tile) {
        raw[tile] = Own::StripOf(from, tile * kChunk).Read(Own::Down(piece));
        along += Dot<Element>(raw[tile], result[tile]);
      });
      along = Own::SumOfRow(along) * norms.factor[row] * norms.factor[row];
      Unrolled<Kind::kKeyTiles>([&](int tile) {
        result[tile] = RoundPiece<Element>([&](int word) {
          return ptx::Unpack<Element>(result[tile].at[word]) -
                 ptx::Unpack<Element>(raw[tile].at[word]) * along;
        });
      });
    }
    Unrolled<Kind::kKeyTiles>(
        [&](int tile) { Own::StripOf(to, tile * kChunk).Write(Own::Down(piece), result[tile]); });
  });
}

// By now dq and dk have replaced q and k in shared memory.
template <typename Kind>
GDN_DEVICE void StoreKeyGradients(const GradientBlock<Kind>& block) {
  const Problem& problem = block.problem;
  StoreKeyGradient(block, block.kept.q, block.kept.tokens.query, problem.q, problem.d_q_parts);
  StoreKeyGradient(block, block.kept.k, block.kept.tokens.key, problem.k, problem.d_k_parts);
}

// For one warp. `d_erase` has each group's part of what beta gains as the erasing gate.
template <typename Kind>
GDN_DEVICE void StoreBetaGradient(const GradientBlock<Kind>& block,
                                  const float (&d_erase)[Kind::kKeyTiles][kChunk]) {
  Pair sum = PairAt(block.kept.d_write, 2 * Lane());
  for (const auto& part : d_erase) sum += PairAt(part, 2 * Lane());
  WriteLanesTokens<typename Kind::Element>(block.chunk, block.problem.d_b,
                                           sum * (1 / block.loss_scale));
}

// dg takes Kd's part of each token from the tokens before it, as all tokens less the later ones.
// The last token precedes none, and under strong decay its rounding error would swamp the rest.
GDN_DEVICE bool DecaysUntilEnd(const Chunk& chunk, int token) { return token < chunk.length() - 1; }

}  // namespace assay::gdn
