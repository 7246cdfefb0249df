// What the kernels and every set of instruction wrappers agree on.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace assay::gdn {

struct Half {};
struct BFloat16 {};

// Either of them, in memory.
using Bits = uint16_t;

inline constexpr int kWarpThreads = 32;
inline constexpr int kGroupWarps = 4;
inline constexpr int kGroupThreads = kWarpThreads * kGroupWarps;

// The most that a block may have, on Hopper and on Blackwell.
inline constexpr size_t kMostSharedBytes = size_t{227} * 1024;

// Neighbours in a row.
struct alignas(8) Pair {
  float x;
  float y;
};

template <typename Value>
struct alignas(4 * sizeof(Value)) FourOf {
  Value at[4];
};
using Four = FourOf<float>;

// Eight elements, or four 8 x 8 matrices spread over a warp.
struct alignas(16) Words {
  uint32_t at[4];
};

}  // namespace assay::gdn
