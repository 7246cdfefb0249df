// Adds to each span's summary its transition times the summary before, in turn and in fp32.
#pragma once

#include "chunk/spans.cuh"

namespace assay::gdn {

// For a grid of sequences by value heads by pieces of the value channels.
template <typename Kind, bool kReverse>
class Chain {
 public:
  static constexpr int kWidth = Kind::kKeyWidth;
  // A thread has four keys of one value channel.
  static constexpr int kFours = kWidth / 4;
  static constexpr int kThreads = kPiece * kFours;
  static constexpr int kBlocksPerSm = 1;

  struct Product {
    Four state[kPiece][kFours];
    // The sum over the keys is taken in kPiece parts, so that M is read only once.
    Four parts[kPiece][kPiece][kFours];
  };
  using Shared = OnlyIf<Kind::kDelta, Product>;

  static GDN_DEVICE void Run(const Problem& problem, Shared& shared) {
    const int pieces = problem.value_dim / kPiece;
    const int own = ptx::Block() % pieces * kThreads + ptx::Thread();
    const auto span = [&](int turn) { return OwnSpan{problem, ptx::Block() / pieces, turn}; };
    const auto summary = [&](int turn) {
      return reinterpret_cast<Four*>(span(turn).Summary()) + own;
    };
    Four state = *summary(0);
    Transition transition = Read(span(1));
    Four sum = *summary(1);
    GDN_ROLLED
    for (int turn = 1; turn < problem.spans - 1; ++turn) {
      const int next = turn + 2 < problem.spans ? turn + 1 : turn;
      const Transition next_transition = Read(span(next));
      const Four next_sum = *summary(next);
      AddProduct(sum, transition, state, shared);
      state = *summary(turn) = sum;
      transition = next_transition;
      sum = next_sum;
    }
  }

 private:
  using OwnSpan = Span<Kind, kReverse>;
  static constexpr int kDepth = Kind::kDelta ? kWidth / kPiece : 1;

  struct Transition {
    Four rows[kDepth];
  };

  static GDN_DEVICE int OwnFour() { return ptx::Thread() % kFours; }
  // Of the value channels, and of the sum's parts.
  static GDN_DEVICE int OwnEighth() { return ptx::Thread() / kFours; }

  static GDN_DEVICE Transition Read(const OwnSpan& span) {
    const auto* own = reinterpret_cast<const Four*>(span.Transition()) + OwnFour();
    if (Kind::kDelta) own += ((kReverse ? kWidth : 0) + OwnEighth() * kDepth) * kFours;
    Transition transition;
    Unrolled<kDepth>([&](int row) { transition.rows[row] = own[row * kFours]; });
    return transition;
  }

  static GDN_DEVICE void Add(Four& sum, Four values, float factor) {
    Unrolled<4>([&](int key) { sum.at[key] += values.at[key] * factor; });
  }

  static GDN_DEVICE void AddProduct(Four& sum, const Transition& transition, const Four& state,
                                    Shared& shared) {
    if constexpr (Kind::kDelta) {
      shared.state[OwnEighth()][OwnFour()] = state;
      ptx::SyncBlock();
      Unrolled<kPiece>([&](int value) {
        Four part{};
        Unrolled<kDepth / 4>([&](int four) {
          const Four factors = shared.state[value][OwnEighth() * (kDepth / 4) + four];
          Unrolled<4>(
              [&](int key) { Add(part, transition.rows[4 * four + key], factors.at[key]); });
        });
        shared.parts[OwnEighth()][value][OwnFour()] = part;
      });
      ptx::SyncBlock();
      Unrolled<kPiece>([&](int part) { Add(sum, shared.parts[part][OwnEighth()][OwnFour()], 1); });
    } else {
      Unrolled<4>([&](int key) { sum.at[key] += transition.rows[0].at[key] * state.at[key]; });
    }
  }
};

}  // namespace assay::gdn
