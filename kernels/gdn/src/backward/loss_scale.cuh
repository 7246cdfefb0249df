// The backward's intermediates would leave fp16's range if the incoming gradients were very large
// or small. So for each sequence and value head it works on those times a power of two that brings
// their peak near 4. The backward is linear in them, so that can be undone exactly.
#pragma once

#include "chunk/place.cuh"
#include "tile/peaks.cuh"

namespace assay::gdn {

template <typename Kind>
GDN_DEVICE float LossScale(const Problem& problem, int sequence_head) {
  return Kind::kScalesLoss ? problem.loss_scales[sequence_head] : 1;
}

// Kernels of one group that end in a peak.
struct PeakKernel {
  static constexpr int kThreads = kGroupThreads;
  static constexpr int kBlocksPerSm = 8;

  struct Shared {
    float of_warp[kGroupWarps];
  };

  static GDN_DEVICE float PeakOfBlock(float peak, Shared& shared) {
    peak = PeakOfWarp(peak);
    if (Lane() == 0) shared.of_warp[WarpInGroup()] = peak;
    ptx::SyncBlock();
    for (const float other : shared.of_warp) peak = Peak(peak, other);
    return peak;
  }
};

// For a grid of slots by value heads.
template <typename Element>
struct FindPeaks : PeakKernel {
  static GDN_DEVICE void Run(const Problem& problem, Shared& shared) {
    using Own = Pieces<kThreads>;
    const Chunk chunk = Chunk::OfBlock(problem);
    if (chunk.length() == 0) return;
    const Rows<const Bits> d_o = chunk.ValueRows(problem.d_o);
    float peak = 0;
    for (int first = 0; first < problem.value_dim; first += kChunk) {
      Unrolled<Own::kEach>([&](int piece) {
        const Words words = Own::StripOf(d_o, first).Read(Own::Down(piece));
        for (const uint32_t word : words.at)
          peak = Peak(Peak(peak, ptx::Unpack<Element>(word).x), ptx::Unpack<Element>(word).y);
      });
    }
    peak = PeakOfBlock(peak, shared);
    if (ptx::Thread() == 0) problem.peaks[chunk.index()] = peak;
  }
};

// For a grid of sequences by value heads.
struct ChooseLossScales : PeakKernel {
  static GDN_DEVICE void Run(const Problem& problem, Shared& shared) {
    const int head = ptx::Block() % problem.value_heads;
    const Sequence sequence = Sequence::Numbered(problem, ptx::Block() / problem.value_heads);
    float peak = 0;
    for (int number = ptx::Thread(); number < sequence.chunks(); number += kThreads)
      peak = Peak(peak, problem.peaks[Chunk(problem, sequence, number, head).index()]);
    if (problem.d_final_state != nullptr) {
      const int size = problem.key_dim * problem.value_dim;
      const float* state = problem.d_final_state + int64_t{ptx::Block()} * size;
      for (int index = ptx::Thread(); index < size; index += kThreads)
        peak = Peak(peak, state[index]);
    }
    peak = PeakOfBlock(peak, shared);
    if (ptx::Thread() == 0) problem.loss_scales[ptx::Block()] = ScaleFor(peak);
  }

  static GDN_DEVICE float ScaleFor(float peak) {
    constexpr int kWidest = 60;
    return PowerOfTwo(Clamp(2 - ExponentOf(peak), -kWidest, kWidest));
  }
};

}  // namespace assay::gdn
