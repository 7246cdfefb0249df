// What the back ends of the tile interface have in common.
#pragma once

#include "tile/fragment.cuh"

namespace assay::gdn {

// Those of Blackwell's tensor memory. Hopper keeps to the budget too, so that both fit.
inline constexpr int kMostColumns = 512;
inline constexpr int kOperandColumns = kChunk / 2;
inline constexpr int kMostGroups = 2;

// Only Blackwell uses it, but the host must launch either back end with the same bytes.
struct CoresShared {
  uint64_t done[kMostGroups];
  uint32_t memory;
};

}  // namespace assay::gdn
