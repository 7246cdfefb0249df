// Under one decay a channel, exp(G_i - G_j) must be split into a factor for each token, and neither
// may overflow. So the chunk is halved again and again. At the level of each `half`, a pair belongs
// if it straddles the middle of a block of 2 * half tokens, and decays are measured from there.
//
// bf16 has the range to stop halving early, at runs of tokens within which no channel decays much.
// All pairs of a run measure their decay from its first token, and take one product.
#pragma once

#include "chunk/gates.cuh"

namespace assay::gdn {

struct Level {
  GDN_DEVICE bool Joins(int one, int other) const { return ((one ^ other) & -half) == half; }

  // A later token stands for its query and its eraser, and an earlier one for its key.
  GDN_DEVICE bool IsLater(int token) const { return (token & half) != 0; }

  // The last token before the middle.
  GDN_DEVICE int AnchorOf(int token) const { return (token & -2 * half) + half - 1; }

  GDN_DEVICE float SignOf(int token) const { return IsLater(token) ? 1.0F : -1.0F; }

  GDN_DEVICE Pair Decay(int token, Pair own, Pair anchor) const {
    return Exp2((own - anchor) * SignOf(token));
  }

  int half;
};

// Keeps the entries of a rounded fragment whose tokens a level joins. Tokens in different 8 x 8
// blocks are joined block by block, so eight masks serve all of a thread's words.
class LevelMasks {
 public:
  GDN_DEVICE explicit LevelMasks(Level level) {
    const bool is_fine = level.half < kPiece;
    const auto joins = [&](int column) { return !is_fine || level.Joins(Lane() / 4, column); };
    const uint32_t in_block =
        (joins(ColumnOf(0)) ? 0xffffU : 0) | (joins(ColumnOf(0) + 1) ? 0xffff0000U : 0);
    const int half = level.half / kPiece;
    GDN_UNROLL
    for (int index = 0; index < kBlocks; ++index) {
      const int apart = (2 * WarpInGroup()) ^ index;
      masks_[index] = (apart & (is_fine ? -1 : -half)) == half ? in_block : 0;
      ptx::Pin(masks_[index]);
    }
  }

  template <typename Element>
  GDN_DEVICE Rounded<Element> Apply(Rounded<Element> matrix) const {
    ForEachPair([&](int pair) { matrix.Word(pair) &= masks_[(pair % 2) ^ (pair / 2)]; });
    return matrix;
  }

 private:
  static constexpr int kBlocks = kChunk / kPiece;

  uint32_t masks_[kBlocks];
};

template <typename Kind>
struct Runs {
  static constexpr bool kPossible = std::is_same_v<typename Kind::Element, BFloat16>;
  static constexpr int kParts = Kind::kStateTiles * kChunk / kWarpThreads;

  // For the second group, or both if the state is wide. Of must follow a barrier.
  static GDN_DEVICE void Find(DecayTable<Kind::kKeyWidth>& table, TokenValues& tokens) {
    // In base 2. Eight tokens at fla's usual lower bound of -5 are within it.
    constexpr float kMostDecay = 52;
    const int part = ptx::Warp() - (Kind::kWide ? 0 : kGroupWarps);
    if (!kPossible || part < 0 || part >= kParts) return;
    const int channel = part * kWarpThreads + Lane();
    float longest = 1;
    Unrolled<4>([&](int doublings) {
      const int length = kPiece << doublings;
      bool fits = true;
      Unrolled<kChunk / kPiece>([&](int run) {
        if (run * length >= kChunk) return;
        const float decay =
            table.At(run * length, channel) - table.At((run + 1) * length - 1, channel);
        fits &= decay <= kMostDecay;
      });
      if (fits) longest = static_cast<float>(length);
    });
    Unrolled<5>([&](int bit) { longest = Least(longest, ptx::FromLaneXor(longest, 1 << bit)); });
    if (Lane() == 0) tokens.runs[part] = longest;
  }

  static GDN_DEVICE Runs Of(const TokenValues& tokens) {
    if (!kPossible) return {1};
    float longest = kChunk;
    Unrolled<kParts>([&](int part) { longest = Least(longest, tokens.runs[part]); });
    // The shuffle tells the compiler that all lanes agree.
    return {static_cast<int>(ptx::FromLane(longest, 0))};
  }

  static GDN_DEVICE float Least(float a, float b) { return a < b ? a : b; }

  static GDN_DEVICE bool IsLater(int /*token*/) { return true; }
  GDN_DEVICE int AnchorOf(int token) const { return token & -length; }
  GDN_DEVICE bool Joins(int one, int other) const { return (one ^ other) < length; }

  // Keeps the entries within runs, on one side of a diagonal of zeros.
  template <bool kLower, typename Element>
  GDN_DEVICE Rounded<Element> Masked(Rounded<Element> matrix) const {
    const auto keeps = [](int row, int column) { return (column < row) == kLower; };
    const uint32_t on_diagonal = (keeps(Lane() / 4, ColumnOf(0)) ? 0xffffU : 0) |
                                 (keeps(Lane() / 4, ColumnOf(0) + 1) ? 0xffff0000U : 0);
    ForEachPair([&](int pair) {
      const int row = 16 * WarpInGroup() + kPiece * (pair % 2);
      const int column = kPiece * (pair / 2);
      const uint32_t elsewhere = Joins(row, column) && keeps(row, column) ? ~0U : 0;
      matrix.Word(pair) &= row == column ? on_diagonal : elsewhere;
    });
    return matrix;
  }

  // 1, or a power of two from 8.
  int length;
};

}  // namespace assay::gdn
