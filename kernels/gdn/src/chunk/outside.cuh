// For a packed batch: checks the offsets, and zeroes the results of tokens in no sequence.
#pragma once

#include "chunk/place.cuh"

namespace assay::gdn {

template <bool kBackward>
struct ClearOutside {
  static constexpr int kThreads = 256;
  static constexpr int kBlocksPerSm = 4;
  static constexpr int kMostBlocks = 512;
  struct Shared {};

  static constexpr GDN_ANYWHERE int BlocksFor(const Problem& problem) {
    return problem.tokens < kMostBlocks ? problem.tokens + 1 : kMostBlocks;
  }

  static GDN_DEVICE void Run(const Problem& problem, Shared& /*shared*/) {
    for (int index = Own(); index < problem.sequences; index += All(problem)) {
      const int64_t start = OffsetAt(problem, index);
      const int64_t end = OffsetAt(problem, index + 1);
      GDN_REQUIRE(0 <= start && start <= end && end <= problem.tokens,
                  "cu_seqlens must never fall, and must lie between 0 and the number of tokens");
    }
    const int keys = problem.key_dim;
    const int values = problem.value_heads * problem.value_dim;
    if (!kBackward) return Clear(problem, {problem.o, false}, values);
    Clear(problem, {problem.d_q, false}, problem.key_heads * keys);
    Clear(problem, {problem.d_k, false}, problem.key_heads * keys);
    Clear(problem, {problem.d_v, false}, values);
    Clear(problem, problem.d_g, problem.value_heads * (problem.channel_decay ? keys : 1));
    Clear(problem, problem.d_b, problem.value_heads * (problem.channel_gates ? keys : 1));
    Clear(problem, problem.d_w, values);
  }

  static GDN_DEVICE int Own() { return ptx::Block() * kThreads + ptx::Thread(); }
  static GDN_DEVICE int All(const Problem& problem) { return BlocksFor(problem) * kThreads; }

  static GDN_DEVICE void Clear(const Problem& problem, const Array& tensor, int each_token) {
    if (tensor.data == nullptr) return;
    const int64_t width = int64_t{each_token} * (tensor.is_wide ? 2 : 1);
    const int first = Clamp(OffsetAt(problem, 0), 0, problem.tokens);
    const int end = Clamp(OffsetAt(problem, problem.sequences), first, problem.tokens);
    auto* bits = static_cast<Bits*>(tensor.data);
    for (int64_t index = Own(); index < first * width; index += All(problem)) bits[index] = 0;
    for (int64_t index = end * width + Own(); index < problem.tokens * width; index += All(problem))
      bits[index] = 0;
  }
};

}  // namespace assay::gdn
