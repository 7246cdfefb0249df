// What the model of tcgen05 keeps for each block, in global memory.
#pragma once

#include "formats.cuh"
#include "settings.h"

namespace assay::gdn::model {

enum class Broken : int {
  kNothing,
  kAllocationSize,
  kAllocationAfterRelinquishing,
  kFreedOther,
  kNotFreed,
  kColumn,
  kLane,
  kInstruction,
  kDescriptor,
  kTransposedInTensorMemory,
  kProductPending,
  kStorePending,
  kFence,
  kUnorderedProducts,
  kTooManyProducts,
  kEndlessWait,
};

inline const char* Describe(Broken rule) {
  constexpr const char* kTexts[] = {
      "no rule is broken",
      "an allocation is not the block's only one, or no power of two from 32 to 512",
      "an allocation follows relinquish_alloc_permit",
      "columns are freed that were not allocated",
      "a block ended without freeing its tensor memory",
      "an access lies outside the allocated columns",
      "an access lies outside the lanes that it may reach",
      "an instruction descriptor is invalid",
      "a shared-memory descriptor is invalid",
      "an A in tensor memory is transposed",
      "tensor memory is touched before a product on it is known to be done",
      "tensor memory is touched before tcgen05.wait::st",
      "a tcgen05.fence is missing around a barrier",
      "two products touch the same columns, and nothing orders them",
      "more products are pending than the model holds",
      "a barrier's phase never ends"};
  return kTexts[static_cast<int>(rule)];
}

inline constexpr int kMostWarps = 8;
inline constexpr int kMostPending = 64;

struct Product {
  uint32_t d;
  uint64_t a;
  uint64_t b;
  Instruction instruction;
  bool a_in_tensor_memory;
  bool add;
};

// Products are known by their issuer's warp and the number of the commit that covers them.
struct Ticket {
  int issuer;
  int commit;
};

// How far a warp's last access to a column has come towards being ordered before a product.
enum class Access : uint8_t { kPublished, kStoring, kDone };

struct WarpState {
  // As an issuer: what it has issued since its last commit ended.
  Product pending[kMostPending];
  int pending_count;
  int commits;
  // The barrier on which its last commit has yet to arrive.
  uint64_t* owed;

  // By issuer: the last commit that it has waited for, and the last that it has fenced after.
  int waited[kMostWarps];
  int observed[kMostWarps];
  bool fenced_after_sync;
};

struct BlockState {
  uint32_t cells[kLanes][kColumns];
  Access accesses[kLanes / kWarpThreads][kColumns];
  uint8_t accessed_by[kLanes / kWarpThreads][kColumns];
  Ticket last_product[kColumns];
  WarpState warps[kMostWarps];
  int first_column;
  int columns;
  bool has_relinquished;
};

struct Launched {
  Settings settings;
  BlockState* blocks;
  Broken* broken;
};

}  // namespace assay::gdn::model
