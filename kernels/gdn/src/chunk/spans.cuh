// With few heads, each sequence is cut into spans of whole chunks, which are scanned side by side.
//
// A span gives S_out = M S_in + B, and dS_in = M' dS_out + C. Each pass first makes the summaries,
// B or C, and the forward also the transitions M. A chain then turns each summary into the true
// state at its span's far end, from which the scan of the next span starts. Where there is no
// chain, each scan adds up the summaries before it.
#pragma once

#include "chunk/place.cuh"

namespace assay::gdn {

// A few diagonal transitions are applied sooner by each scan for itself than by another launch.
template <typename Kind>
constexpr GDN_ANYWHERE bool HasChain(const Problem& problem) {
  return problem.spans > (Kind::kDelta ? 1 : 4);
}

// 64 value channels of a state in global memory. There is none if `first` is null.
template <typename Value>
struct StateTile {
  GDN_DEVICE bool Has(int key, int value) const { return key < keys && value < values; }
  GDN_DEVICE Value& At(int key, int value) const { return first[key * stride + value]; }

  Value* first;
  int stride;
  int keys;
  int values;
};

// Of one sequence and value head. `turn` counts spans in the order of the pass.
template <typename Kind, bool kReverse>
struct Span {
  static constexpr int kWidth = Kind::kKeyWidth;

  GDN_DEVICE int number() const { return kReverse ? problem.spans - 1 - turn : turn; }
  GDN_DEVICE bool is_last() const { return turn == problem.spans - 1; }

  // [value_dim, kWidth]. The last turn has none.
  GDN_DEVICE float* Summary() const {
    return problem.summaries + Among(problem.spans - 1, turn) * problem.value_dim * kWidth;
  }

  // Only spans between two others have one. Under the delta rule it is M transposed and then M, so
  // that both chains read along rows. Without it, it is M's diagonal.
  GDN_DEVICE bool HasTransition() const { return turn > 0 && !is_last(); }
  GDN_DEVICE float* Transition() const {
    return problem.transitions +
           Among(problem.spans - 2, number() - 1) * (Kind::kDelta ? 2 * kWidth * kWidth : kWidth);
  }

  // In one of the caller's states.
  template <typename Value>
  GDN_DEVICE StateTile<Value> TileIn(Value* states, int first_value) const {
    const int values = problem.value_dim;
    const int64_t first = int64_t{sequence_head} * problem.key_dim * values + first_value;
    return {states == nullptr ? nullptr : states + first, values, problem.key_dim,
            values - first_value};
  }

  GDN_DEVICE Rows<float> SummaryRows(int first_value) const {
    return {Summary() + first_value * kWidth, kWidth, problem.value_dim - first_value, kWidth};
  }

  GDN_DEVICE Span AtTurn(int other) const { return {problem, sequence_head, other}; }

  GDN_DEVICE int64_t Among(int count, int own) const {
    return int64_t{sequence_head} * count + own;
  }

  const Problem& problem;
  int sequence_head;
  int turn;
};

// For a grid of sequences by value heads by `turns` by `parts`, which share out the value channels.
template <typename Kind, bool kReverse>
struct SpanPlace {
  GDN_DEVICE SpanPlace(const Problem& problem, int turns, int parts)
      : part(ptx::Block() % parts),
        span{problem, ptx::Block() / parts / turns, ptx::Block() / parts % turns},
        sequence(Sequence::Numbered(problem, span.sequence_head / problem.value_heads)),
        first(problem, sequence, ChunksBefore(span.number()),
              span.sequence_head % problem.value_heads),
        steps(ChunksBefore(span.number() + 1) - ChunksBefore(span.number())) {}

  GDN_DEVICE Chunk At(int step) const { return first.After(kReverse ? steps - 1 - step : step); }

  GDN_DEVICE int ChunksBefore(int number) const {
    const int spans = span.problem.spans;
    const int each = Quotient(sequence.chunks(), spans);
    const int longer = sequence.chunks() - each * spans;
    return number * each + (number < longer ? number : longer);
  }

  int part;
  Span<Kind, kReverse> span;
  Sequence sequence;
  Chunk first;
  // A short sequence leaves some spans with none.
  int steps;
};

}  // namespace assay::gdn
