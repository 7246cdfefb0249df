// Finds sequences and chunks, and their part of each tensor.
//
// A packed sequence n that starts at token t has the slots from t / 64 + n on. That leaves some
// unused, but needs no pass over the offsets, on the device or the host.
#pragma once

#include "chunk/variant.cuh"
#include "tile/transfer.cuh"

namespace assay::gdn {

constexpr GDN_ANYWHERE int TilesFor(int count) {
  return static_cast<int>(static_cast<uint32_t>(count + kChunk - 1) / kChunk);
}

// Of counts. It is quicker than a division that allows for signs.
GDN_DEVICE int Quotient(int count, int divisor) {
  return static_cast<int>(static_cast<uint32_t>(count) / static_cast<uint32_t>(divisor));
}

template <typename Kind>
GDN_DEVICE int FirstKey(const Problem& problem) {
  return Kind::kIsPart ? problem.first_key : 0;
}

GDN_DEVICE int64_t OffsetAt(const Problem& problem, int index) {
  const Array& offsets = problem.offsets;
  return offsets.is_wide ? static_cast<const int64_t*>(offsets.data)[index]
                         : static_cast<const int32_t*>(offsets.data)[index];
}

template <typename Number>
GDN_DEVICE int Clamp(Number value, int least, int most) {
  const Number raised = value < least ? least : value;
  return static_cast<int>(raised > most ? most : raised);
}

struct Sequence {
  // Wrong offsets are reported by another kernel. Here they only must not lead out of bounds.
  static GDN_DEVICE Sequence Numbered(const Problem& problem, int index) {
    if (problem.offsets.data == nullptr)
      return {index, index * problem.length, problem.length, index * TilesFor(problem.length)};
    const int start = Clamp(OffsetAt(problem, index), 0, problem.tokens);
    const int end = Clamp(OffsetAt(problem, index + 1), start, problem.tokens);
    return {index, start, end - start, start / kChunk + index};
  }

  // The last that starts at or before the slot, or else the first.
  static GDN_DEVICE Sequence Around(const Problem& problem, int slot) {
    if (problem.offsets.data == nullptr)
      return Numbered(problem, Quotient(slot, TilesFor(problem.length)));
    int first = 0;
    for (int last = problem.sequences - 1; first < last;) {
      const int middle = (first + last + 1) / 2;
      if (OffsetAt(problem, middle) / kChunk + middle <= slot) {
        first = middle;
      } else {
        last = middle - 1;
      }
    }
    return Numbered(problem, first);
  }

  GDN_DEVICE int chunks() const { return TilesFor(length); }

  int index;
  int start;
  int length;
  int first_slot;
};

// Of one value head.
class Chunk {
 public:
  // All but the problem, for shared memory.
  struct alignas(8) Place {
    int head;
    int key_head;
    int tokens_left;
    int start;
    int index;
    int sequence_head;
  };

  GDN_DEVICE Chunk(const Problem& problem, const Place& place) : problem_(problem), place_(place) {}

  GDN_DEVICE Chunk(const Problem& problem, const Sequence& sequence, int number, int head)
      : problem_(problem),
        place_{head,
               problem.group == 1 ? head : Quotient(head, problem.group),
               sequence.length - number * kChunk,
               sequence.start + number * kChunk,
               (sequence.first_slot + number) * problem.value_heads + head,
               sequence.index * problem.value_heads + head} {}

  // Among all slots by value heads. It may be empty.
  static GDN_DEVICE Chunk Numbered(const Problem& problem, int index) {
    const int slot = Quotient(index, problem.value_heads);
    const Sequence sequence = Sequence::Around(problem, slot);
    const int number = slot - sequence.first_slot;
    if (number < 0 || number >= sequence.chunks()) return Empty(problem);
    return {problem, sequence, number, index - slot * problem.value_heads};
  }

  static GDN_DEVICE Chunk OfBlock(const Problem& problem) {
    return Numbered(problem, ptx::Block());
  }

  static GDN_DEVICE Chunk Empty(const Problem& problem) { return {problem, Place{}}; }

  // The first that is not empty of those numbered `index`, `index + step` and so on, or else an
  // empty one.
  static GDN_DEVICE Place FirstOf(const Problem& problem, int index, int step) {
    Place place{};
    GDN_ROLLED
    for (; place.tokens_left == 0 && index < problem.slots * problem.value_heads; index += step)
      place = Numbered(problem, index).place_;
    return place;
  }

  // Of the same sequence and head. It divides nothing, so a scan can afford it at each step.
  GDN_DEVICE Chunk After(int chunks) const {
    Chunk later = *this;
    later.place_.tokens_left -= chunks * kChunk;
    later.place_.start += chunks * kChunk;
    later.place_.index += chunks * problem_.value_heads;
    return later;
  }

  GDN_DEVICE int length() const { return Clamp(place_.tokens_left, 0, kChunk); }
  GDN_DEVICE int index() const { return place_.index; }
  GDN_DEVICE int sequence_head() const { return place_.sequence_head; }

  // In a tensor of [tokens, value_heads, width].
  template <typename Value>
  GDN_DEVICE Rows<Value> RowsOf(Value* tensor, int width) const {
    return RowsOfHead(tensor, problem_.value_heads, place_.head, width);
  }

  template <typename Value>
  GDN_DEVICE Rows<Value> ValueRows(Value* tensor) const {
    return RowsOf(tensor, problem_.value_dim);
  }

  // In q or k.
  template <typename Value>
  GDN_DEVICE Rows<Value> KeyRows(Value* tensor) const {
    return RowsOfHead(tensor, problem_.key_heads, place_.key_head, problem_.key_dim);
  }

  // Its key tiles.
  template <typename Kind>
  GDN_DEVICE Bits* PackedOperand(DecayedOperand operand) const {
    return problem_.operands +
           (int64_t{place_.index} * Kind::kOperands + operand) * (kChunk * Kind::kKeyWidth);
  }

  GDN_DEVICE Bits* PackedTile(Bits* tiles) const {
    return tiles + int64_t{place_.index} * kTileElements;
  }

  // These two are for 64 value channels.
  GDN_DEVICE Bits* ImageOfU(int value_tile) const {
    return problem_.u + Among(value_tile) * kTileElements;
  }

  template <typename Kind>
  GDN_DEVICE Bits* ImagesOfState(Bits* states, int value_tile) const {
    return states + Among(value_tile) * (Kind::kStateTiles * kTileElements) +
           FirstKey<Kind>(problem_) * kChunk;
  }

 private:
  GDN_DEVICE int64_t Among(int value_tile) const {
    return int64_t{place_.index} * TilesFor(problem_.value_dim) + value_tile;
  }

  template <typename Value>
  GDN_DEVICE Rows<Value> RowsOfHead(Value* tensor, int heads, int head, int width) const {
    return {tensor + (int64_t{place_.start} * (heads * width) + head * width), heads * width,
            length(), width};
  }

  const Problem& problem_;
  Place place_;
};

}  // namespace assay::gdn
