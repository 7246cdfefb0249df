// Takes from each row of a wide state's dq and dk its part along the row of q or k itself.
#pragma once

#include "chunk/tokens.cuh"

namespace assay::gdn {

// A warp takes a row, and a lane one piece of it.
template <typename Element>
struct FinishNormalizing {
  static constexpr int kThreads = 256;
  static constexpr int kBlocksPerSm = 4;
  static constexpr int kRows = kThreads / kWarpThreads;
  static_assert(kWarpThreads * kPiece == kMostKeyTiles * kChunk);
  struct Shared {};

  static constexpr GDN_ANYWHERE int64_t RowsOf(const Problem& problem) {
    return int64_t{problem.tokens} * problem.key_heads;
  }

  static GDN_DEVICE void Run(const Problem& problem, Shared& /*shared*/) {
    const int64_t row = int64_t{ptx::Block()} * kRows + ptx::Warp();
    const int count = row < RowsOf(problem) && Lane() * kPiece < problem.key_dim ? 1 : 0;
    const int64_t own = count * (row * problem.key_dim + Lane() * kPiece);
    Finish({problem.q + own, 0, count}, {problem.d_q + own, 0, count});
    Finish({problem.k + own, 0, count}, {problem.d_k + own, 0, count});
  }

  static GDN_DEVICE void Finish(const Strip<const Bits>& input, const Strip<Bits>& gradient) {
    const Words raw = input.Read(0);
    const Words own = gradient.Read(0);
    const float along = SumOverLanes<1, kWarpThreads>(Dot<Element>(raw, own)) /
                        (SumOverLanes<1, kWarpThreads>(Dot<Element>(raw, raw)) + kNormEpsilon);
    gradient.Write(0, RoundPiece<Element>([&](int word) {
                     return ptx::Unpack<Element>(own.at[word]) -
                            ptx::Unpack<Element>(raw.at[word]) * along;
                   }));
  }
};

}  // namespace assay::gdn
