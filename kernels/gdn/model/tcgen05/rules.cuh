// The rules of tensor memory. They are checked by what each warp has waited and fenced for, so a
// breach shows however early or late a product happens. The first is kept, and the kernel runs on.
#pragma once

#include "platform.cuh"

namespace assay::gdn::model {

GDN_DEVICE BlockState& OwnBlock() { return launched.blocks[ptx::Block()]; }
GDN_DEVICE int OwnWarp() { return ptx::Thread() / kWarpThreads; }
GDN_DEVICE int OwnLane() { return ptx::Thread() % kWarpThreads; }
GDN_DEVICE int OwnQuarter() { return OwnWarp() % kGroupWarps; }
GDN_DEVICE bool Seeds(Seeded mistake) { return launched.settings.seeded == mistake; }

GDN_DEVICE bool IsBroken() {
  return *static_cast<volatile Broken*>(launched.broken) != Broken::kNothing;
}

GDN_DEVICE bool Require(bool holds, Broken rule) {
  if (!holds && !IsBroken()) *launched.broken = rule;
  return holds;
}

GDN_DEVICE bool AreAllocated(int first, int count) {
  const BlockState& block = OwnBlock();
  return Require(first >= block.first_column && first + count <= block.first_column + block.columns,
                 Broken::kColumn);
}

GDN_DEVICE bool IsObserved(Ticket ticket) {
  return ticket.commit <= OwnBlock().warps[OwnWarp()].observed[ticket.issuer];
}

// For a whole warp, which takes 16 lanes of 32 columns. Returns whether they are in reach.
GDN_OUT_OF_LINE bool BeginAccess(Cell first, Access access) {
  const int own = OwnQuarter() * kWarpThreads;
  if (!Require(first.lane == own || first.lane == own + 16, Broken::kLane)) return false;
  if (!AreAllocated(first.column, kWarpThreads)) return false;
  BlockState& block = OwnBlock();
  const int column = first.column + OwnLane();
  const Ticket ticket = block.last_product[column];
  // A product that only reads the column is taken to forbid a load too.
  Require(IsObserved(ticket), ticket.commit <= block.warps[OwnWarp()].waited[ticket.issuer]
                                  ? Broken::kFence
                                  : Broken::kProductPending);
  Require(block.accesses[OwnQuarter()][column] != Access::kStoring, Broken::kStorePending);
  block.accesses[OwnQuarter()][column] = access;
  block.accessed_by[OwnQuarter()][column] = OwnWarp();
  return true;
}

// For a whole warp.
GDN_OUT_OF_LINE void AdvanceOwnAccesses(Access from, Access to) {
  BlockState& block = OwnBlock();
  ptx::SyncWarp();
  for (int column = OwnLane(); column < kColumns; column += kWarpThreads) {
    Access& access = block.accesses[OwnQuarter()][column];
    if (block.accessed_by[OwnQuarter()][column] == OwnWarp() && access == from) access = to;
  }
  ptx::SyncWarp();
}

// For a product's issuer, or a warp that frees.
GDN_DEVICE void RequirePublished(int column) {
  for (const auto& quarter : OwnBlock().accesses) {
    Require(quarter[column] != Access::kStoring, Broken::kStorePending);
    Require(quarter[column] != Access::kDone, Broken::kFence);
  }
}

GDN_DEVICE bool Overlap(int first, int count, int other_first, int other_count) {
  return first < other_first + other_count && other_first < first + count;
}

// Only products with one accumulator and one shape follow each other by themselves.
GDN_DEVICE bool MayBothBePending(const Product& one, const Product& other) {
  const auto writes = [](const Product& product, uint64_t address, int count) {
    return Overlap(CellAt(product.d).column, product.instruction.n(),
                   CellAt(static_cast<uint32_t>(address)).column, count);
  };
  if (other.a_in_tensor_memory && writes(one, other.a, kDepth / 2)) return false;
  if (one.a_in_tensor_memory && writes(other, one.a, kDepth / 2)) return false;
  return !writes(one, other.d, other.instruction.n()) ||
         (one.d == other.d && one.instruction.n() == other.instruction.n());
}

GDN_DEVICE bool Claim(uint32_t address, int count) {
  const Cell first = CellAt(address);
  if (!AreAllocated(first.column, count)) return false;
  BlockState& block = OwnBlock();
  const Ticket own{OwnWarp(), block.warps[OwnWarp()].commits + 1};
  for (int column = first.column; column < first.column + count; ++column) {
    Ticket& last = block.last_product[column];
    // The issuer's own pending products are judged in pairs.
    Require(last.issuer == own.issuer || IsObserved(last), Broken::kUnorderedProducts);
    RequirePublished(column);
    last = own;
  }
  return true;
}

// Returns whether the product can be made.
GDN_OUT_OF_LINE bool Admit(const Product& product) {
  const WarpState& warp = OwnBlock().warps[OwnWarp()];
  const int lane = CellAt(product.d).lane;
  const auto a = static_cast<uint32_t>(product.a);
  const bool is_sound =
      Require(product.instruction.IsKnown(), Broken::kInstruction) &&
      Require(SwizzleOf(product.b) != 0, Broken::kDescriptor) &&
      Require(lane == 0 || lane == 16, Broken::kLane) &&
      Require(warp.pending_count < kMostPending, Broken::kTooManyProducts) &&
      Claim(product.d, product.instruction.n()) &&
      (product.a_in_tensor_memory
           ? Require(!product.instruction.transposes_a(), Broken::kTransposedInTensorMemory) &&
                 Require(CellAt(a).lane == lane, Broken::kLane) && Claim(a, kDepth / 2)
           : Require(SwizzleOf(product.a) != 0, Broken::kDescriptor));
  Require(warp.fenced_after_sync, Broken::kFence);
  for (int earlier = 0; earlier < warp.pending_count; ++earlier)
    Require(MayBothBePending(warp.pending[earlier], product), Broken::kUnorderedProducts);
  return is_sound;
}

}  // namespace assay::gdn::model
