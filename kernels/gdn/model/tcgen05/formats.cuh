// tcgen05's encodings and layouts, from the PTX manual. layouts_test.cc holds them against CUTLASS.
#pragma once

#include "shared_operand.cuh"

namespace assay::gdn::model {

inline constexpr int kLanes = 128;
inline constexpr int kColumns = 512;
inline constexpr int kRows = 64;
inline constexpr int kDepth = 16;

struct Cell {
  int lane;
  int column;
};

GDN_ANYWHERE Cell CellAt(uint32_t address) {
  return {static_cast<int>(address >> 16), static_cast<int>(address & 0xffff)};
}

// Of A or D, when M is 64.
GDN_ANYWHERE int LaneOfRow(int row) { return row / 16 * 32 + row % 16; }

// Where a thread's register goes, from the instruction's address.
GDN_ANYWHERE Cell In16x256b(int thread, int index) {
  return {thread / 4 + index / 2 % 2 * 8, index / 4 * 8 + thread % 4 * 2 + index % 2};
}
GDN_ANYWHERE Cell In16x128b(int thread, int index) {
  return {thread / 4 + index % 2 * 8, index / 2 * 4 + thread % 4};
}

// Of kind::f16.
struct Instruction {
  GDN_ANYWHERE uint32_t Field(int first, int count) const {
    return bits >> first & ((1U << count) - 1);
  }

  GDN_ANYWHERE bool is_half() const { return Field(7, 3) == 0; }
  GDN_ANYWHERE bool transposes_a() const { return Field(15, 1) != 0; }
  GDN_ANYWHERE bool transposes_b() const { return Field(16, 1) != 0; }
  GDN_ANYWHERE int n() const { return static_cast<int>(Field(17, 6)) * 8; }
  GDN_ANYWHERE int m() const { return static_cast<int>(Field(24, 5)) * 16; }

  // Dense, with fp32 sums of one format, no negation, and 64 rows. The model knows no other.
  GDN_ANYWHERE bool IsKnown() const {
    return Field(0, 7) == 1 << 4 && Field(7, 3) <= 1 && Field(10, 3) == Field(7, 3) &&
           Field(13, 2) == 0 && Field(23, 1) == 0 && Field(29, 3) == 0 && m() == kRows &&
           n() >= 8 && n() <= 256;
  }

  uint32_t bits;
};

// In bytes, or 0 for a descriptor that is wrong or that the model does not know.
GDN_ANYWHERE uint32_t SwizzleOf(uint64_t descriptor) {
  constexpr uint64_t kFixedBits = 0x1fffc000c000c000;
  const auto mode = static_cast<uint32_t>(descriptor >> 61);
  if ((descriptor & kFixedBits) != uint64_t{1} << 46 || mode == 0 || mode % 2 != 0) return 0;
  return 256 >> mode / 2;
}

}  // namespace assay::gdn::model
