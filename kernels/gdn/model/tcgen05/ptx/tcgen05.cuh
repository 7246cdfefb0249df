// cuda/ptx/tcgen05.cuh, on the model. The thread that issues a product does its arithmetic.
#pragma once

#include "rules.cuh"

namespace assay::gdn::model {

GDN_DEVICE float Widened(const Product& product, uint32_t bits) {
  return product.instruction.is_half() ? ptx::Unpack<Half>(bits).x : ptx::Unpack<BFloat16>(bits).x;
}

GDN_DEVICE float ElementOfA(const Product& product, int row, int depth) {
  if (product.a_in_tensor_memory) {
    const Cell a = CellAt(static_cast<uint32_t>(product.a));
    const uint32_t word = OwnBlock().cells[a.lane + LaneOfRow(row)][a.column + depth / 2];
    return Widened(product, word >> (depth % 2 * 16) & 0xffff);
  }
  const auto a =
      SharedOperand::Decode(product.a, SwizzleOf(product.a), product.instruction.transposes_a());
  return Widened(product, SharedElement(a.AddressOf(row, depth)));
}

GDN_OUT_OF_LINE void Multiply(const Product& product) {
  const auto b =
      SharedOperand::Decode(product.b, SwizzleOf(product.b), product.instruction.transposes_b());
  float a[kDepth][kRows];
  for (int index = 0; index < kDepth * kRows; ++index)
    a[index % kDepth][index / kDepth] = ElementOfA(product, index / kDepth, index % kDepth);
  const Cell d = CellAt(product.d);
  auto& cells = OwnBlock().cells;
  for (int column = 0; column < product.instruction.n(); ++column) {
    float sums[kRows] = {};
    GDN_ROLLED
    for (int depth = 0; depth < kDepth; ++depth) {
      const float factor = Widened(product, SharedElement(b.AddressOf(column, depth)));
      for (int row = 0; row < kRows; ++row) sums[row] += a[depth][row] * factor;
    }
    for (int row = 0; row < kRows; ++row) {
      uint32_t& cell = cells[d.lane + LaneOfRow(row)][d.column + column];
      cell = ptx::BitsOf(sums[row] + (product.add ? ptx::FloatOf(cell) : 0));
    }
  }
}

GDN_OUT_OF_LINE void Issue(Product product) {
  if (Seeds(Seeded::kTransposeBit)) product.instruction.bits ^= 1U << 16;
  if (!Admit(product)) return;
  WarpState& warp = OwnBlock().warps[OwnWarp()];
  warp.pending[warp.pending_count++] = product;
  if (!launched.settings.late) Multiply(product);
}

// A barrier holds its count of phases, the last issuer to arrive, and that one's commit.
GDN_DEVICE void Arrive(WarpState& warp) {
  for (int index = 0; launched.settings.late && index < warp.pending_count; ++index)
    Multiply(warp.pending[index]);
  warp.pending_count = 0;
  FenceBlock();
  volatile uint64_t& barrier = *warp.owed;
  barrier = ((barrier + 1) & 0xffffff) | static_cast<uint64_t>(OwnWarp()) << 24 |
            static_cast<uint64_t>(warp.commits) << 32;
  warp.owed = nullptr;
}

GDN_OUT_OF_LINE void Await(const uint64_t* barrier, uint32_t parity) {
  WarpState& warp = OwnBlock().warps[OwnWarp()];
  if (OwnLane() != 0) return;
  for (int polls = 0; !IsBroken() && Require(polls < kMostPolls, Broken::kEndlessWait); ++polls) {
    const uint64_t seen = *static_cast<const volatile uint64_t*>(barrier);
    if ((seen & 1) != parity) {
      FenceBlock();
      warp.waited[seen >> 24 & 0xff] = static_cast<int>(seen >> 32);
      return;
    }
    warp.owed == barrier ? Arrive(warp) : LetOthersRun();
  }
}

template <typename Layout, typename Function>
GDN_DEVICE void ForOwnCells(uint32_t address, Access access, Layout layout, const Function& visit) {
  Cell first = CellAt(address);
  if (Seeds(Seeded::kLane)) first.lane %= kWarpThreads;
  if (BeginAccess(first, access)) {
    GDN_UNROLL
    for (int index = 0; index < 16; ++index) {
      const Cell own = layout(OwnLane(), index);
      visit(index, OwnBlock().cells[first.lane + own.lane][first.column + own.column]);
    }
  }
  ptx::SyncWarp();
}

}  // namespace assay::gdn::model

namespace assay::gdn::ptx {

GDN_OUT_OF_LINE void AllocateColumns(uint32_t* address, uint32_t columns) {
  using model::Broken;
  model::BlockState& block = model::OwnBlock();
  const bool is_sound = columns >= 32 && columns <= model::kColumns &&
                        (columns & (columns - 1)) == 0 && block.columns == 0;
  SyncWarp();
  if (!model::Require(is_sound, Broken::kAllocationSize)) return;
  model::Require(!block.has_relinquished, Broken::kAllocationAfterRelinquishing);
  // The last ones, since other blocks may hold the first.
  block.first_column = model::kColumns - static_cast<int>(columns);
  block.columns = static_cast<int>(columns);
  for (auto& lane : block.cells) {
    for (int column = model::OwnLane(); column < model::kColumns; column += kWarpThreads)
      lane[column] = 0xffffffff;
  }
  if (model::OwnLane() == 0) *address = block.first_column;
  SyncWarp();
}

GDN_DEVICE void RelinquishAllocation() { model::OwnBlock().has_relinquished = true; }

GDN_OUT_OF_LINE void FreeColumns(uint32_t address, uint32_t columns) {
  using model::Broken;
  if (model::Seeds(model::Seeded::kNoFree)) return;
  model::BlockState& block = model::OwnBlock();
  model::Require(
      static_cast<int>(address) == block.first_column && static_cast<int>(columns) == block.columns,
      Broken::kFreedOther);
  for (int column = model::OwnLane(); column < model::kColumns; column += kWarpThreads)
    model::RequirePublished(column);
  for (const model::WarpState& warp : block.warps)
    model::Require(warp.pending_count == 0, Broken::kProductPending);
  SyncWarp();
  block.columns = 0;
}

GDN_DEVICE void LoadColumns(uint32_t address, Pair* d) {
  const auto layout = [](int thread, int index) { return model::In16x256b(thread, index); };
  model::ForOwnCells(address, model::Access::kDone, layout, [&](int index, uint32_t cell) {
    (index % 2 == 0 ? d[index / 2].x : d[index / 2].y) = FloatOf(cell);
  });
}

GDN_DEVICE void StoreColumns(uint32_t address, const Pair* d) {
  const auto layout = [](int thread, int index) { return model::In16x256b(thread, index); };
  model::ForOwnCells(address, model::Access::kStoring, layout, [&](int index, uint32_t& cell) {
    cell = BitsOf(index % 2 == 0 ? d[index / 2].x : d[index / 2].y);
  });
}

GDN_DEVICE void StoreOperandColumns(uint32_t address, const Words (&a)[4]) {
  const auto layout = [](int thread, int index) { return model::In16x128b(thread, index); };
  model::ForOwnCells(address, model::Access::kStoring, layout,
                     [&](int index, uint32_t& cell) { cell = a[index / 4].at[index % 4]; });
}

GDN_DEVICE void WaitForStores() {
  if (model::Seeds(model::Seeded::kNoStoreWait)) return;
  model::AdvanceOwnAccesses(model::Access::kStoring, model::Access::kDone);
}

GDN_DEVICE void FenceBeforeSync() {
  model::OwnBlock().warps[model::OwnWarp()].fenced_after_sync = false;
  model::AdvanceOwnAccesses(model::Access::kDone, model::Access::kPublished);
}

GDN_OUT_OF_LINE void FenceAfterSync() {
  model::WarpState& warp = model::OwnBlock().warps[model::OwnWarp()];
  if (const int lane = model::OwnLane(); lane < model::kMostWarps)
    warp.observed[lane] = warp.waited[lane];
  warp.fenced_after_sync = true;
  SyncWarp();
}

GDN_DEVICE void Mma(uint32_t d, uint64_t a, uint64_t b, uint32_t instruction, bool add) {
  model::Issue({d, a, b, {instruction}, false, add});
}

GDN_DEVICE void Mma(uint32_t d, uint32_t a, uint64_t b, uint32_t instruction, bool add) {
  model::Issue({d, a, b, {instruction}, true, add});
}

GDN_DEVICE void InitBarrier(uint64_t* barrier) { *barrier = 0; }

GDN_OUT_OF_LINE void CommitProducts(uint64_t* barrier) {
  model::WarpState& warp = model::OwnBlock().warps[model::OwnWarp()];
  ++warp.commits;
  warp.owed = barrier;
  if (!model::launched.settings.late) model::Arrive(warp);
}

// Unlike the instruction, it must be called by whole warps.
GDN_DEVICE void WaitForPhase(uint64_t* barrier, uint32_t parity) {
  if (model::Seeds(model::Seeded::kNoWait)) return;
  model::Await(barrier, model::Seeds(model::Seeded::kParity) ? parity ^ 1 : parity);
  SyncWarp();
}

}  // namespace assay::gdn::ptx
