// Finds sequences and chunks, and their part of each tensor.
//
// A packed sequence n that starts at token t has the slots from t / 64 + n on. That leaves some
// unused, but needs no pass over the offsets, on the device or the host.
#pragma once

#include "chunk/variant.cuh"
#include "tile/transfer.cuh"

namespace assay::gdn {

constexpr GDN_ANYWHERE int64_t TilesFor(int64_t count) { return (count + kChunk - 1) / kChunk; }

// Of counts. It is quicker than a division that allows for signs.
GDN_DEVICE int Quotient(int count, int divisor) {
  return static_cast<int>(static_cast<uint32_t>(count) / static_cast<uint32_t>(divisor));
}

GDN_DEVICE int64_t OffsetAt(const Problem& problem, int64_t index) {
  const Array& offsets = problem.offsets;
  return offsets.is_wide ? static_cast<const int64_t*>(offsets.data)[index]
                         : static_cast<const int32_t*>(offsets.data)[index];
}

GDN_DEVICE int64_t Clamp(int64_t value, int64_t least, int64_t most) {
  if (value < least) return least;
  return value > most ? most : value;
}

struct Sequence {
  // Wrong offsets are reported by another kernel. Here they only must not lead out of bounds.
  static GDN_DEVICE Sequence Numbered(const Problem& problem, int64_t index) {
    if (problem.offsets.data == nullptr)
      return {index, index * problem.length, problem.length, index * TilesFor(problem.length)};
    const int64_t start = Clamp(OffsetAt(problem, index), 0, problem.tokens);
    const int64_t end = Clamp(OffsetAt(problem, index + 1), start, problem.tokens);
    return {index, start, end - start, start / kChunk + index};
  }

  // The last that starts at or before the slot, or else the first.
  static GDN_DEVICE Sequence Around(const Problem& problem, int slot) {
    if (problem.offsets.data == nullptr)
      return Numbered(problem, Quotient(slot, static_cast<int>(TilesFor(problem.length))));
    int64_t first = 0;
    for (int64_t last = problem.sequences - 1; first < last;) {
      const int64_t middle = (first + last + 1) / 2;
      if (OffsetAt(problem, middle) / kChunk + middle <= slot) {
        first = middle;
      } else {
        last = middle - 1;
      }
    }
    return Numbered(problem, first);
  }

  GDN_DEVICE int chunks() const { return static_cast<int>(TilesFor(length)); }

  int64_t index;
  int64_t start;
  int64_t length;
  int64_t first_slot;
};

// Of one value head.
class Chunk {
 public:
  GDN_DEVICE Chunk(const Problem& problem, const Sequence& sequence, int64_t number, int head)
      : problem_(problem),
        head_(head),
        key_head_(problem.group == 1 ? head : Quotient(head, problem.group)),
        tokens_left_(number < 0 ? 0 : sequence.length - number * kChunk),
        start_(sequence.start + number * kChunk),
        index_((sequence.first_slot + number) * problem.value_heads + head),
        sequence_head_(sequence.index * problem.value_heads + head) {}

  // For a grid of slots by value heads. It may be empty.
  static GDN_DEVICE Chunk OfBlock(const Problem& problem) {
    const int slot = Quotient(ptx::Block(), problem.value_heads);
    const Sequence sequence = Sequence::Around(problem, slot);
    return {problem, sequence, slot - sequence.first_slot,
            ptx::Block() - slot * problem.value_heads};
  }

  // Of the same sequence and head. It divides nothing, so a scan can afford it at each step.
  GDN_DEVICE Chunk After(int chunks) const {
    Chunk later = *this;
    later.tokens_left_ -= int64_t{chunks} * kChunk;
    later.start_ += int64_t{chunks} * kChunk;
    later.index_ += int64_t{chunks} * problem_.value_heads;
    return later;
  }

  GDN_DEVICE int length() const { return static_cast<int>(Clamp(tokens_left_, 0, kChunk)); }
  GDN_DEVICE int64_t index() const { return index_; }
  GDN_DEVICE int64_t sequence_head() const { return sequence_head_; }

  // In a tensor of [tokens, value_heads, width].
  template <typename Value>
  GDN_DEVICE Rows<Value> RowsOf(Value* tensor, int width) const {
    return RowsOfHead(tensor, problem_.value_heads, head_, width);
  }

  template <typename Value>
  GDN_DEVICE Rows<Value> ValueRows(Value* tensor) const {
    return RowsOf(tensor, problem_.value_dim);
  }

  // In q or k.
  GDN_DEVICE Rows<const Bits> KeyRows(const Bits* tensor) const {
    return RowsOfHead(tensor, problem_.key_heads, key_head_, problem_.key_dim);
  }

  // Its key tiles.
  template <typename Kind>
  GDN_DEVICE Bits* PackedOperand(DecayedOperand operand) const {
    return problem_.operands + (index_ * Kind::kOperands + operand) * (kChunk * Kind::kKeyWidth);
  }

  GDN_DEVICE Bits* PackedTile(Bits* tiles) const { return tiles + index_ * kTileElements; }

  // The key tiles of 64 value channels.
  template <typename Kind>
  GDN_DEVICE Bits* PackedState(Bits* states, int value_tile) const {
    const int64_t tile = index_ * TilesFor(problem_.value_dim) + value_tile;
    return states + tile * (Kind::kKeyTiles * kTileElements);
  }

 private:
  template <typename Value>
  GDN_DEVICE Rows<Value> RowsOfHead(Value* tensor, int heads, int head, int width) const {
    return {tensor + (start_ * heads + head) * width, heads * width, length(), width};
  }

  const Problem& problem_;
  int head_;
  int key_head_;
  int64_t tokens_left_;
  int64_t start_;
  int64_t index_;
  int64_t sequence_head_;
};

}  // namespace assay::gdn
