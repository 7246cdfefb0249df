// Adds dq and dk over the value heads that share a key head, always in the same order.
#pragma once

#include "chunk/place.cuh"

namespace assay::gdn {

// A thread takes one piece of each.
template <typename Element>
struct SumGroups {
  static constexpr int kThreads = 256;
  static constexpr int kBlocksPerSm = 4;
  struct Shared {};

  static constexpr GDN_ANYWHERE int64_t PiecesOf(const Problem& problem) {
    return int64_t{problem.tokens} * problem.key_heads * (problem.key_dim / kPiece);
  }

  static GDN_DEVICE void Run(const Problem& problem, Shared& /*shared*/) {
    const int64_t piece = int64_t{ptx::Block()} * kThreads + ptx::Thread();
    if (piece >= PiecesOf(problem)) return;
    Add(problem, piece, problem.d_q_parts, problem.d_q);
    Add(problem, piece, problem.d_k_parts, problem.d_k);
  }

  static GDN_DEVICE void Add(const Problem& problem, int64_t piece, const Bits* parts, Bits* sums) {
    const int width = problem.key_dim / kPiece;
    const int group = problem.group;
    const Words* first = reinterpret_cast<const Words*>(parts) + piece / width * group * width;
    Pair sum[4] = {};
    for (int head = 0; head < group; ++head) {
      const Words part = first[head * width + piece % width];
      Unrolled<4>([&](int word) { sum[word] += ptx::Unpack<Element>(part.at[word]); });
    }
    reinterpret_cast<Words*>(sums)[piece] =
        RoundPiece<Element>([&](int word) { return sum[word]; });
  }
};

}  // namespace assay::gdn
