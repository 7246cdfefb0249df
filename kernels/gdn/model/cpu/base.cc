#include "ptx/base.cuh"

#include <cstring>
#include <limits>

namespace assay::gdn::ptx {
namespace {

struct Matrices {
  void* row;
  Words words;
  bool transpose;
};

Matrices& MatricesOf(const cpu::Lanes& lanes, int lane) {
  return *static_cast<Matrices*>(lanes[lane]);
}

// Where the warp's registers hold an element. Lane 4 r + c has columns 2 c and 2 c + 1 of row r.
Bits& InRegisters(const cpu::Lanes& lanes, int matrix, int row, int column) {
  if (MatricesOf(lanes, 0).transpose) std::swap(row, column);
  return reinterpret_cast<Bits*>(
      &MatricesOf(lanes, 4 * row + column / 2).words.at[matrix])[column % 2];
}

}  // namespace

void SyncWarp() {
  cpu::WithWarp(nullptr, [](const cpu::Lanes& /*lanes*/) {});
}

float FromLane(float value, int lane) {
  struct Shuffle {
    float given;
    int from;
    float taken;
  } own{value, lane, 0};
  cpu::WithWarp(&own, [](const cpu::Lanes& lanes) {
    for (void* each : lanes) {
      auto* shuffle = static_cast<Shuffle*>(each);
      shuffle->taken = static_cast<Shuffle*>(lanes[shuffle->from])->given;
    }
  });
  return own.taken;
}

void CopyAsync(void* to, const void* from, bool is_real) {
  if (reinterpret_cast<uintptr_t>(from) % sizeof(Words) != 0) cpu::Fail("a copy is not aligned");
  const Words words = is_real ? *static_cast<const Words*>(from) : Words{};
  if (cpu::CurrentSchedule().late_products) return cpu::WriteUnfenced(to, words, Thread());
  cpu::OwnState().copies.back().push_back({to, words});
}

void CommitCopies() { cpu::OwnState().copies.emplace_back(); }

void WaitForCopies(size_t pending) {
  auto& groups = cpu::OwnState().copies;
  for (; groups.size() > pending + 1; groups.erase(groups.begin())) {
    for (const cpu::Copy& copy : groups.front()) cpu::WriteUnfenced(copy.to, copy.words, Thread());
  }
}

Words LoadMatrices(const void* row, bool transpose) {
  Matrices own{cpu::SharedAt(SharedAddress(row), sizeof(Words)), {}, transpose};
  cpu::WithWarp(&own, [](const cpu::Lanes& lanes) {
    for (int lane = 0; lane < kWarpThreads; ++lane) {
      const auto* elements = static_cast<const Bits*>(MatricesOf(lanes, lane).row);
      for (int column = 0; column < 8; ++column)
        InRegisters(lanes, lane / 8, lane % 8, column) = elements[column];
    }
  });
  return own.words;
}

void StoreMatrices(void* row, const Words& words, bool transpose) {
  Matrices own{row, words, transpose};
  cpu::WithWarp(&own, [](const cpu::Lanes& lanes) {
    for (int lane = 0; lane < kWarpThreads; ++lane) {
      std::array<Bits, 8> elements{};
      for (int column = 0; column < 8; ++column)
        elements[column] = InRegisters(lanes, lane / 8, lane % 8, column);
      cpu::WriteUnfenced(MatricesOf(lanes, lane).row, std::bit_cast<Words>(elements),
                         Thread() / kWarpThreads * kWarpThreads + lane);
    }
  });
}

Bits Rounding(float value, BFloat16 /*element*/) {
  const uint32_t bits = BitsOf(value);
  return std::isnan(value) ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

Bits Rounding(float value, Half /*element*/) {
  if (std::isnan(value)) return 0x7fff;
  const uint32_t sign = BitsOf(value) >> 16 & 0x8000;
  const float size = std::abs(value);
  if (size >= 65520) return sign | 0x7c00;
  if (size < 0x1p-14F) return sign | static_cast<uint32_t>(std::nearbyint(size * 0x1p24F));
  const uint32_t bits = BitsOf(size) - ((127 - 15) << 23);
  return sign | (bits + 0xfff + (bits >> 13 & 1)) >> 13;
}

float ValueOf(Bits bits, Half /*element*/) {
  const uint32_t size = bits & 0x7fffU;
  const uint32_t sign = (bits & 0x8000U) << 16;
  if (size >= 0x7c00) return FloatOf(sign | 0x7f800000 | size << 13);
  if (size < 0x400) return FloatOf(sign | BitsOf(static_cast<float>(size) * 0x1p-24F));
  return FloatOf(sign | ((size << 13) + ((127 - 15) << 23)));
}

}  // namespace assay::gdn::ptx
