// A chunk's gradients under one decay a channel. A block takes many chunks, and starts to fetch one
// as it stores another's.
#pragma once

#include "backward/channel_slice.cuh"
#include "backward/key_gradients.cuh"

namespace assay::gdn {

template <typename Kind>
struct ChannelDecayGradients {
  using Element = typename Kind::Element;
  using Block = GradientBlock<Kind>;
  using Shared = SliceShared<Kind>;
  using Table = DecayTable<Kind::kKeyWidth>;
  using Gates = typename Table::OwnGates;
  static constexpr int kThreads = Block::kThreads;
  static constexpr int kBlocksPerSm = 1;

  static constexpr GDN_ANYWHERE int BlocksFor(const Problem& problem) {
    const int all = problem.slots * problem.value_heads;
    return all < problem.multiprocessors ? all : problem.multiprocessors;
  }

  // A block fetches in bursts, and blocks in step would all wait for the cache together. So where
  // each has many chunks, their starts are spread over one chunk's time.
  static constexpr int StaggerFor(const Problem& problem) {
    constexpr int kChunkCycles = 28'000;
    const bool has_many = problem.slots * problem.value_heads >= 16 * problem.multiprocessors;
    return Block::kGroups > 1 && has_many ? kChunkCycles / kStaggeredStarts : 0;
  }

  static GDN_DEVICE void Run(const Problem& problem, Shared& shared) {
    if (!Block::Begin(problem, shared.kept, ptx::Block(), BlocksFor(problem))) return;
    typename Block::BlockCores cores(shared.kept.cores);
    ValueStages<Kind> stages(problem, shared.stages, shared.kept.arrivals);
    // Ahead of the stages, behind which they would come late.
    Gates gates = Table::template Read<Kind>(problem, {problem, shared.kept.places[0]});
    stages.FetchFirst({problem, shared.kept.places[0]});
    GDN_ROLLED
    for (int turn = 0;; turn ^= 1) {
      const Chunk chunk(problem, shared.kept.places[turn]);
      if (chunk.length() == 0) return;
      const float loss_scale = LossScale<Kind>(problem, chunk.sequence_head());
      const Block block{problem, turn, shared.kept, shared.tokens, cores, Group(), loss_scale};
      SumOverValues(block, shared, stages, gates);
      ptx::SyncBlock();
      Prefetch(problem, block.next());
      RunSlices(block, shared);
      // The sums are in the stages' place.
      ptx::FenceAsyncProxy();
      gates = Table::template Read<Kind>(problem, block.next());
      StoreKeyGradients(block, Parked(shared, Shared::kDQuery), Parked(shared, Shared::kDKey),
                        [&] { stages.FetchFirst(block.next()); });
      if constexpr (Kind::kDelta) StoreEraseGradient(block, shared);
      StoreDecayGradient(block, shared);
      ptx::SyncBlock();
    }
  }

  // Shared memory has no room for these until their turn, when nothing could hide the wait.
  static GDN_DEVICE void Prefetch(const Problem& problem, const Chunk& chunk) {
    PrefetchRows<kThreads>(chunk.KeyRows(problem.q));
    PrefetchRows<kThreads>(chunk.KeyRows(problem.k));
    WithGateRows(chunk, problem.g, problem.key_dim,
                 [](const auto& rows) { PrefetchRows<kThreads>(rows); });
  }

  static GDN_DEVICE void SumOverValues(const Block& block, Shared& shared,
                                       ValueStages<Kind>& stages, const Gates& gates) {
    const Problem& problem = block.problem;
    FetchWhole<kThreads, TokenValues>(shared.tokens, problem.token_values[block.chunk().index()]);
    const float* decay = problem.factors[block.chunk().index()].channel_decay;
    FetchWhole<kThreads>(shared.decay, *reinterpret_cast<const decltype(shared.decay)*>(
                                           decay + FirstKey<Kind>(problem)));
    ptx::CommitCopies();
    block.FetchQueriesAndKeys();
    if (Kind::kDelta && problem.channel_gates) {
      const auto* b = static_cast<const Bits*>(problem.b.data);
      FetchRows<kThreads>(shared.b, block.ChannelRows(b));
    }
    ValueLoop<Kind> loop(block, stages);
    shared.table.Fill(gates);
    ValueSums<Kind> sums(block.cores);
    loop.Run(sums, BlocksFor(problem), BlocksFor(problem));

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

  static GDN_DEVICE Fragment<> Parked(const Shared& shared, int which) {
    return Compute([&](int pair) { return shared.sums.parked[which][pair][ptx::Thread()]; });
  }

  static GDN_DEVICE void KeepMatrix(const Fragment<>& sums, bool is_d_a, const Block& block,
                                    Shared& shared) {
    const float factor = is_d_a ? -Weakness<Kind>(block.tokens) : block.loss_scale;
    Fragment<> lower = Compute([&](int pair) { return BelowDiagonal(pair, sums[pair] * factor); });
    if (!is_d_a && HasAlikeKeys(block)) CarryRoundings(lower);
    WriteSymmetric(shared.sums.matrices[is_d_a ? 1 : 0],
                   Round<Element>([&](int pair) { return lower[pair]; }));
    WriteDiagonal(shared.diagonals[is_d_a ? 1 : 0], DiagonalOf(sums) * (is_d_a ? 1 : factor));
  }

  static GDN_DEVICE bool HasAlikeKeys(const Block& block) {
    return Kind::kDelta && block.tokens.likeness > 0.4F;
  }

  // With alike keys dq is nearly the sum of a row of dP, which cancels while its roundings add up.
  // So each entry makes up for the rounding of the thread's entry before it.
  static GDN_DEVICE void CarryRoundings(Fragment<>& lower) {
    Pair of_rows{};
    Unrolled<Fragment<>::kPairs>([&](int turn) {
      const int pair = turn / 2 * 2;
      float& upper_row = turn % 2 == 0 ? lower[pair].x : lower[pair].y;
      float& lower_row = turn % 2 == 0 ? lower[pair + 1].x : lower[pair + 1].y;
      const Pair exact = of_rows + Pair{upper_row, lower_row};
      of_rows = exact - ptx::Unpack<Element>(ptx::Pack<Element>(exact));
      upper_row = exact.x;
      lower_row = exact.y;
    });
    ForEachPair([&](int pair) { lower[pair] = BelowDiagonal(pair, lower[pair]); });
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
    const auto runs = Runs<Kind>::Of(block.tokens);
    GDN_ROLLED
    for (int number = 0; number < kChunk / kSlice; ++number) {
      ChannelSlice<Kind> slice(block, shared, number);
      if (runs.length > 1) slice.AddRuns(runs);
      GDN_ROLLED
      for (Level level{kChunk / 2}; level.half >= runs.length; level.half /= 2)
        slice.AddLevel(level);
      slice.Finish(d_beta);
    }
    Unrolled<2>([&](int half) {
      const float sum = SumOfRow(d_beta[half]);
      if (LeadsRow()) shared.d_beta[block.group][RowOf(half)] = sum;
    });
  }

  // e k', which is what beta is to the other members.
  static GDN_DEVICE float Strength(const Shared& shared, int token) {
    float sum = 0;
    for (const auto& part : shared.d_beta) sum += part[token];
    return sum;
  }

  // As in StoreBetaGradient: b db' + v dv' is the diagonal of dR U'. That settles dE along the key,
  // where the roundings of alike keys add up. A thread reads only the pieces that it wrote.
  static GDN_DEVICE void SettleEraseGradient(const Block& block, Shared& shared) {
    using Own = Pieces<kThreads>;
    // Of the norm of v * dv. The identity's own roundings stay below it, and would swamp a db that
    // strong decay has made small.
    constexpr float kNoise = 1.0F / 64;
    const Problem& problem = block.problem;
    const auto b = block.chunk().RowsOf(static_cast<const Bits*>(problem.b.data), problem.key_dim);
    GDN_ROLLED
    for (int piece = 0; piece < Own::kEach; ++piece) {
      const auto read = [&](const auto& rows, int tile) {
        return Own::StripOf(rows, tile * kChunk).Read(Own::Down(piece));
      };
      float summed = 0;
      Unrolled<Kind::kKeyTiles>([&](int tile) {
        summed += Dot<Element>(read(b, tile), *Own::PieceOf(shared.b[tile], piece));
      });
      float squares = 0;
      GDN_ROLLED
      for (int tile = 0; tile < TilesFor(problem.value_dim); ++tile) {
        const Words v = read(block.chunk().ValueRows(problem.v), tile);
        const Words d_v = read(block.chunk().ValueRows(problem.d_v), tile);
        Unrolled<4>([&](int word) {
          const Pair terms = ptx::Unpack<Element>(v.at[word]) * ptx::Unpack<Element>(d_v.at[word]);
          summed += Sum(terms);
          squares += Sum(terms * terms);
        });
      }
      const int row = Own::Row(piece);
      const float lacking = shared.diagonals[1][row] - Own::SumOfRow(summed);
      const bool is_beyond_noise = lacking * lacking > kNoise * kNoise * Own::SumOfRow(squares);
      const float strength = Strength(shared, row);
      const float step = Select(is_beyond_noise && strength > 0.5F, lacking / strength, 0);
      Unrolled<Kind::kKeyTiles>([&](int tile) {
        const Words k = read(block.chunk().KeyRows(problem.k), tile);
        Words& d_b = *Own::PieceOf(shared.b[tile], piece);
        d_b = RoundPiece<Element>([&](int word) {
          const Pair key = ptx::Unpack<Element>(k.at[word]) * block.tokens.key.factor[row];
          return ptx::Unpack<Element>(d_b.at[word]) + key * key * step;
        });
      });
    }
  }

  static GDN_DEVICE void StoreEraseGradient(const Block& block, Shared& shared) {
    const Problem& problem = block.problem;
    if (problem.channel_gates) {
      // Roundings add up only as that nears 2, and in fp16 stay small even then. A part of a wide
      // state cannot see whole rows.
      if (std::is_same_v<Element, BFloat16> && !Kind::kIsPart && Strength(shared, 0) > 1.5F)
        SettleEraseGradient(block, shared);
      const auto d_b = block.ChannelRows(static_cast<Bits*>(problem.d_b.data));
      Unrolled<Kind::kKeyTiles>(
          [&](int tile) { StoreRows<kThreads>(d_b, tile * kChunk, shared.b[tile]); });
    } else if (ptx::Warp() == kThreads / kWarpThreads - 1) {
      Pair sum{};
      for (const auto& part : shared.d_beta) sum += PairAt(part, 2 * Lane());
      StoreBetaGradient(block, PairAt(shared.diagonals[1], 2 * Lane()), sum, HasAlikeKeys(block));
    }
  }

  static GDN_DEVICE void StoreDecayGradient(const Block& block, Shared& shared) {
    const Problem& problem = block.problem;
    if (problem.d_g.data == nullptr) return;
    const auto for_all = [&](int channel) {
      float through_state = 0;
      float until_end = 0;
      Unrolled<kGroupWarps>([&](int warp) {
        through_state += shared.kept.through_state[warp][channel];
        until_end += shared.until_end[warp][channel];
      });
      return through_state * shared.decay[channel] + until_end;
    };
    shared.table.template StoreGradient<Kind>(problem, block.chunk(), 1 / block.loss_scale,
                                              for_all);
  }
};

}  // namespace assay::gdn
