// The gradients of 32 key channels of a chunk, under one decay a channel. Channels are independent
// here, and a group has no registers for more.
#pragma once

#include "backward/value_sums.cuh"
#include "chunk/levels.cuh"

namespace assay::gdn {

inline constexpr int kSlice = 32;

template <typename Kind>
struct SliceShared {
  using Block = GradientBlock<Kind>;
  static constexpr int kMatrices = Kind::kDelta ? 2 : 1;
  enum { kDQuery, kDKey, kDErase = Kind::kDelta ? 2 : 1 };

  // In the place of the stages.
  struct Sums {
    // The strictly lower dP and dA, each with its mirror image, so that one product serves the
    // later tokens and the earlier ones.
    Tile matrices[kMatrices];
    // Each thread's own part of dQg, dKd and dEg, and then of dq and dk.
    Pair parked[Kind::kOperands][Fragment<>::kPairs][Block::kThreads];
  };

  union {
    typename Block::Stages::Stage stages[Block::Stages::kCount];
    Sums sums;
  };
  typename Block::Kept kept;
  // db replaces it.
  Tile b[Kind::kDelta ? Block::kGroups : 1];
  // A level's queries or erasers in its later rows, and keys in the rest.
  TileOf<kSlice> operands[Block::kGroups][kMatrices];
  // dG replaces G.
  DecayTable<Kind::kKeyWidth> table;
  Tokens<Kind> tokens;
  alignas(16) float decay[Kind::kKeyWidth];
  // Of dP, and of dR U'.
  float diagonals[kMatrices][kChunk];
  // In parts, by warp and by group. For the second, see ChannelSlice::Finish.
  float until_end[kGroupWarps][Kind::kKeyWidth];
  float d_beta[Block::kGroups][kChunk];
};

template <typename Kind>
class ChannelSlice {
 public:
  using Element = typename Kind::Element;
  using Block = GradientBlock<Kind>;
  using Shared = SliceShared<Kind>;

  GDN_DEVICE ChannelSlice(const Block& block, Shared& shared, int slice)
      : block_(block),
        shared_(shared),
        tokens_(block.tokens),
        column_(slice * kSlice),
        channel_(block.group * kChunk + column_),
        q_(Read(shared.kept.q)),
        k_(Read(shared.kept.k)),
        b_(channel_gates() ? Read(shared.b)
                           : Round<Element, kSlice>([](int /*pair*/) { return Both(1); })) {
    StartFromState();
  }

  GDN_DEVICE void AddLevel(Level level) {
    KeepInputsPacked();
    const Fragment<kSlice> decay = Compute<kSlice>([&](int pair) {
      const int row = RowOf(pair);
      return level.Decay(row, LogDecay(row, pair), LogDecay(level.AnchorOf(row), pair));
    });
    const auto is_later = [&](int pair) { return level.IsLater(RowOf(pair)); };
    const Packed queries = Round<Element, kSlice>([&](int pair) {
      const Pair raw = ptx::Unpack<Element>(is_later(pair) ? q_.Word(pair) : k_.Word(pair));
      return raw * Select(is_later(pair), QueryFactor(pair), KeyFactor(pair) * Beta(pair)) *
             decay[pair];
    });
    const Packed erasers = Round<Element, kSlice>([&](int pair) {
      const uint32_t gate = is_later(pair) ? b_.Word(pair) : ptx::Pack<Element>(Both(1));
      const float factor = KeyFactor(pair) * Select(is_later(pair), 1, Beta(pair));
      return k_[pair] * factor * ptx::Unpack<Element>(gate) * decay[pair];
    });

    const LevelMasks masks(level);
    const Products from =
        Multiply(queries, erasers, [&](auto matrix) { return masks.Apply(matrix); });
    ForEachPair<kSlice>([&](int pair) {
      // With the operands as they were rounded, so that a pair's two shares of dG cancel.
      Pair share = queries[pair] * from.p[pair];
      if (Kind::kDelta) share += erasers[pair] * from.a[pair];
      d_log_decay_[pair] += share * level.SignOf(RowOf(pair));
      const Pair as_later = decay[pair] * Select(is_later(pair), 1, 0);
      const Pair as_earlier = decay[pair] - as_later;
      d_query_[pair] += from.p[pair] * as_later;
      if (Kind::kDelta) d_erase_[pair] += from.a[pair] * as_later;
      d_key_[pair] += (Kind::kDelta ? from.p[pair] + from.a[pair] : from.p[pair]) * as_earlier;
    });
  }

  // Each token of a run is both a later and an earlier one, so there are two rounds.
  GDN_DEVICE void AddRuns(Runs<Kind> runs) {
    const auto since = [&](int pair) {
      return LogDecay(RowOf(pair), pair) - LogDecay(runs.AnchorOf(RowOf(pair)), pair);
    };
    const Fragment<kSlice> growth =
        Compute<kSlice>([&](int pair) { return Exp2(since(pair) * -1.0F); });
    const Packed keys =
        Round<Element, kSlice>([&](int pair) { return Writer(pair) * growth[pair]; });
    KeepInputsPacked();
    const Products as_later =
        Multiply(keys, keys, [&](auto matrix) { return runs.template Masked<true>(matrix); });
    Packed queries;
    Packed erasers{};
    ForEachPair<kSlice>([&](int pair) {
      const Pair decay = Exp2(since(pair));
      queries.Word(pair) = ptx::Pack<Element>(Query(pair) * decay);
      d_query_[pair] += as_later.p[pair] * decay;
      d_log_decay_[pair] += queries[pair] * as_later.p[pair];
      if (!Kind::kDelta) return;
      erasers.Word(pair) = ptx::Pack<Element>(Eraser(pair) * decay);
      d_erase_[pair] += as_later.a[pair] * decay;
      d_log_decay_[pair] += erasers[pair] * as_later.a[pair];
    });
    const Products as_earlier = Multiply(
        queries, erasers, [&](auto matrix) { return runs.template Masked<false>(matrix); });
    ForEachPair<kSlice>([&](int pair) {
      const Pair both = Kind::kDelta ? as_earlier.p[pair] + as_earlier.a[pair] : as_earlier.p[pair];
      d_key_[pair] += both * growth[pair];
      d_log_decay_[pair] = d_log_decay_[pair] - keys[pair] * both;
    });
  }

  // Parks the gradients of the normalised q and k, and puts the others in their inputs' places.
  // Adds this thread's part of dbeta to `d_beta`, or of e k' if the gates are by channel.
  GDN_DEVICE void Finish(float (&d_beta)[2]) {
    ForEachPair<kSlice>([&](int pair) {
      Parked(Shared::kDQuery, pair) = d_query_[pair] * block_.problem.scale;
      Parked(Shared::kDKey, pair) =
          Kind::kDelta ? d_key_[pair] * Beta(pair) + d_erase_[pair] * b_[pair] : d_key_[pair];
    });
    if (channel_gates()) {
      const float unscale = 1 / block_.loss_scale;
      const auto d_b = [&](int pair) { return d_erase_[pair] * Key(pair) * unscale; };
      WriteTile(shared_.b[block_.group], Round<Element, kSlice>(d_b), column_);
      ForEachPair<kSlice>([&](int pair) { d_beta[pair % 2] += Sum(Eraser(pair) * Key(pair)); });
    } else if (Kind::kDelta) {
      ForEachPair<kSlice>([&](int pair) { d_beta[pair % 2] += Sum(d_key_[pair] * Key(pair)); });
    }
    ForEachPair<kSlice>([&](int pair) { LogDecay(RowOf(pair), pair) = d_log_decay_[pair]; });
  }

 private:
  using Packed = Rounded<Element, kSlice>;

  // By dP and by dA.
  struct Products {
    Fragment<kSlice> p;
    Fragment<kSlice> a;
  };

  template <typename Function>
  GDN_DEVICE Products Multiply(const Packed& for_p, const Packed& for_a, const Function& masked) {
    auto& tiles = shared_.operands[block_.group];
    SyncGroup();
    WriteTile(tiles[0], for_p);
    if constexpr (Kind::kDelta) WriteTile(tiles[1], for_a);
    ptx::FenceAsyncProxy();
    Operand<Element, 2 * kSlice> d_p(block_.cores);
    Operand<Element, 2 * kSlice + kOperandColumns> d_a(block_.cores);
    d_p.Write(masked(ReadTile<Element>(shared_.sums.matrices[0])));
    if constexpr (Kind::kDelta) d_a.Write(masked(ReadTile<Element>(shared_.sums.matrices[1])));
    SyncGroup();

    Accumulator<kSlice, 0> by_p(block_.cores);
    Accumulator<kSlice, kSlice> by_a(block_.cores);
    by_p.Discard();
    by_a.Discard();
    block_.cores.Start([&](auto mma) {
      mma(by_p, d_p, SumDownColumns(tiles[0]), false);
      if constexpr (Kind::kDelta) mma(by_a, d_a, SumDownColumns(tiles[1]), false);
    });
    block_.cores.Wait();
    return {by_p.Read(), Kind::kDelta ? by_a.Read() : Fragment<kSlice>{}};
  }

  GDN_DEVICE void KeepInputsPacked() {
    KeepPacked(q_.steps);
    KeepPacked(k_.steps);
    if (Kind::kDelta) KeepPacked(b_.steps);
  }

  GDN_DEVICE bool channel_gates() const { return Kind::kDelta && block_.problem.channel_gates; }

  GDN_DEVICE Packed Read(const Tile* tiles) const {
    return ReadTile<Element, false, kSlice>(tiles[block_.group], column_);
  }

  GDN_DEVICE Pair& LogDecay(int row, int pair) const {
    return shared_.table.PairAt(row, channel_ + ColumnOf(0), pair / 2);
  }

  GDN_DEVICE float QueryFactor(int pair) const {
    return block_.problem.scale * tokens_.query.factor[RowOf(pair)];
  }
  GDN_DEVICE float KeyFactor(int pair) const { return tokens_.key.factor[RowOf(pair)]; }
  GDN_DEVICE Pair Query(int pair) const { return q_[pair] * QueryFactor(pair); }
  GDN_DEVICE Pair Key(int pair) const { return k_[pair] * KeyFactor(pair); }
  GDN_DEVICE Pair Eraser(int pair) const { return Key(pair) * b_[pair]; }
  GDN_DEVICE Pair Writer(int pair) const { return k_[pair] * (KeyFactor(pair) * Beta(pair)); }
  GDN_DEVICE float Beta(int pair) const { return Kind::kDelta ? tokens_.beta[RowOf(pair)] : 1; }

  GDN_DEVICE Pair& Parked(int which, int pair) const {
    return shared_.sums.parked[which][column_ / 4 + pair][ptx::Thread()];
  }

  GDN_DEVICE void StartFromState() {
    const Chunk chunk = block_.chunk();
    Pair until_end[Fragment<kSlice>::kPairs / 2] = {};
    ForEachPair<kSlice>([&](int pair) {
      const int row = RowOf(pair);
      const Pair own = LogDecay(row, pair);
      const Pair since_start = Exp2(own);
      const Pair d_query = Parked(Shared::kDQuery, pair) * since_start * block_.loss_scale;
      const Pair d_key = Parked(Shared::kDKey, pair) * Exp2(LogDecay(kChunk - 1, pair) - own);
      const Pair share = DecaysUntilEnd(chunk, row) ? d_key * Writer(pair) : Pair{};
      until_end[pair / 2] += share;
      d_log_decay_[pair] = d_query * Query(pair) - share;
      if constexpr (Kind::kDelta) {
        d_erase_[pair] = Parked(Shared::kDErase, pair) * since_start * -Weakness<Kind>(tokens_);
        d_log_decay_[pair] += d_erase_[pair] * Eraser(pair);
      }
      // P's diagonal has no decay, and so no share of dG.
      d_query_[pair] = d_query + Writer(pair) * shared_.diagonals[0][row];
      d_key_[pair] = d_key + Query(pair) * shared_.diagonals[0][row];
    });
    Unrolled<Fragment<kSlice>::kPairs / 2>([&](int columns) {
      const Pair sum = SumOfColumns(until_end[columns]);
      if (LeadsColumns())
        PairAt(shared_.until_end[WarpInGroup()], channel_ + ColumnOf(2 * columns)) = sum;
    });
  }

  const Block& block_;
  Shared& shared_;
  const Tokens<Kind>& tokens_;
  // The slice's first, in the group's tile and in the head.
  int column_;
  int channel_;
  Packed q_;
  Packed k_;
  Packed b_;
  // Of the scaled and normalised query, the key that writes, the eraser and G.
  Fragment<kSlice> d_query_;
  Fragment<kSlice> d_key_;
  Fragment<kSlice> d_erase_{};
  Fragment<kSlice> d_log_decay_;
};

}  // namespace assay::gdn
