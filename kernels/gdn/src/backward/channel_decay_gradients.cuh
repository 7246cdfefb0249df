// A chunk's gradients under one decay a channel.
#pragma once

#include "backward/channel_slice.cuh"

namespace assay::gdn {

template <typename Kind>
struct ChannelDecayGradients {
  using Element = typename Kind::Element;
  using Block = GradientBlock<Kind>;
  using Shared = SliceShared<Kind>;
  static constexpr int kThreads = Block::kThreads;
  static constexpr int kBlocksPerSm = 1;

  static GDN_DEVICE void Run(const Problem& problem, Shared& shared) {
    const Chunk chunk = Chunk::OfBlock(problem);
    if (chunk.length() == 0) return;
    typename Block::BlockCores cores(shared.kept.cores);
    const Block block{problem, chunk,   shared.kept,
                      cores,   Group(), LossScale<Kind>(problem, chunk.sequence_head())};
    SumOverValues(block, shared);
    ptx::SyncBlock();
    RunSlices(block, shared);
    ptx::SyncBlock();
    StoreKeyGradients(block);
    if constexpr (Kind::kDelta) StoreEraseGradient(block, shared);
    StoreDecayGradient(block, shared);
  }

  static GDN_DEVICE void SumOverValues(const Block& block, Shared& shared) {
    const Problem& problem = block.problem;
    if (Kind::kDelta && problem.channel_gates) {
      const auto* b = static_cast<const Bits*>(problem.b.data);
      FetchRows<kThreads>(shared.b, block.chunk.RowsOf(b, problem.key_dim));
    }
    ValueLoop<Kind> loop(block, shared.stages);
    shared.table.template Fill<Element>(problem, block.chunk);
    ValueSums<Kind> sums(block.cores);
    loop.Run(sums);

    Park(sums.d_query.Read(), shared, Shared::kDQuery);
    Park(sums.d_key.Read(), shared, Shared::kDKey);
    if constexpr (Kind::kDelta) Park(sums.d_erase.Read(), shared, Shared::kDErase);
    if (Kind::kDelta || block.group == 0)
      KeepMatrix(sums.d_scores.Read(), block.MakesDA(), block, shared);
    if constexpr (Block::kMakesBoth) KeepMatrix(sums.d_other_scores.Read(), true, block, shared);
  }

  static GDN_DEVICE void Park(const Fragment<>& fragment, Shared& shared, int which) {
    ForEachPair([&](int pair) { shared.sums.parked[which][pair][ptx::Thread()] = fragment[pair]; });
  }

  static GDN_DEVICE void KeepMatrix(const Fragment<>& sums, bool is_d_a, const Block& block,
                                    Shared& shared) {
    const float factor = is_d_a ? -1 : block.loss_scale;
    WriteSymmetric(shared.sums.matrices[is_d_a ? 1 : 0], Round<Element>([&](int pair) {
                     return BelowDiagonal(pair, sums[pair] * factor);
                   }));
    if (is_d_a) return;
    ForEachPair([&](int pair) {
      const int row = RowOf(pair);
      if (ColumnOf(pair) == row) shared.d_diagonal[row] = sums[pair].x * factor;
      if (ColumnOf(pair) + 1 == row) shared.d_diagonal[row] = sums[pair].y * factor;
    });
  }

  static GDN_DEVICE void WriteSymmetric(Tile& tile, Rounded<Element> lower) {
    WriteTile(tile, lower);
    SyncGroup();
    const Rounded<Element> upper = ReadTile<Element, true>(tile);
    ForEachPair([&](int pair) { lower.Word(pair) |= upper.Word(pair); });
    SyncGroup();
    WriteTile(tile, lower);
  }

  static GDN_DEVICE void RunSlices(const Block& block, Shared& shared) {
    float d_beta[2] = {};
    GDN_ROLLED
    for (int number = 0; number < kChunk / kSlice; ++number) {
      ChannelSlice<Kind> slice(block, shared, number);
      GDN_ROLLED
      for (Level level{kChunk / 2}; level.half > 0; level.half /= 2) slice.AddLevel(level);
      slice.Finish(d_beta);
    }
    Unrolled<2>([&](int half) {
      const float sum = SumOfRow(d_beta[half]);
      if (LeadsRow()) shared.d_erase[block.group][RowOf(half)] = sum;
    });
  }

  static GDN_DEVICE void StoreEraseGradient(const Block& block, Shared& shared) {
    const Problem& problem = block.problem;
    if (problem.channel_gates) {
      const auto d_b = block.chunk.RowsOf(static_cast<Bits*>(problem.d_b.data), problem.key_dim);
      Unrolled<Kind::kKeyTiles>(
          [&](int tile) { StoreRows<kThreads>(d_b, tile * kChunk, shared.b[tile]); });
    } else if (ptx::Warp() == kThreads / kWarpThreads - 1) {
      StoreBetaGradient(block, shared.d_erase);
    }
  }

  static GDN_DEVICE void StoreDecayGradient(const Block& block, Shared& shared) {
    const Problem& problem = block.problem;
    const int channel = ptx::Thread();
    if (channel >= problem.key_dim || problem.d_g.data == nullptr) return;
    const float decay = problem.factors[block.chunk.index()].decay[channel];
    float sum = 0;
    Unrolled<kGroupWarps>([&](int warp) {
      sum += shared.kept.through_state[warp][channel] * decay + shared.until_end[warp][channel];
    });
    const float unscale = 1 / block.loss_scale;
    WithGateRows(block.chunk, problem.d_g, problem.key_dim, [&](const auto& rows) {
      const auto strip = rows.From(0, channel);
      float parts[kChunk];
      Unrolled<kChunk>([&](int row) { parts[row] = shared.table.At(row, channel); });
      Unrolled<kChunk>([&](int back) {
        const int row = kChunk - 1 - back;
        sum += parts[row];
        WriteGate<Element>(strip, row, sum * unscale);
      });
    });
  }
};

}  // namespace assay::gdn
