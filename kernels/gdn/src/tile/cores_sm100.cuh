// The tile interface on Blackwell, where slots are columns of tensor memory.
//
// A product of 64 rows fills the first 16 lanes of each warp's 32, and 16x256b loads give those in
// the layout of a wgmma accumulator. So the kernels' fragments are the same on both chips.
#pragma once

#include "ptx/tcgen05.cuh"
#include "tile/descriptors_sm100.cuh"
#include "tile/slots.cuh"

namespace assay::gdn {

// `address` is in lane 0.
GDN_DEVICE uint32_t InOwnLanes(uint32_t address) {
  return address + (static_cast<uint32_t>(WarpInGroup() * kWarpThreads) << 16);
}

template <int kWidth, int kColumn>
struct Accumulator {
  static constexpr int kAtOnce = 32;

  template <typename Cores>
  GDN_DEVICE explicit Accumulator(const Cores& cores) : address(cores.first_column() + kColumn) {
    static_assert(kColumn + kWidth <= Cores::kGroupColumns);
  }

  GDN_DEVICE Fragment<kWidth> Read() const {
    Fragment<kWidth> fragment;
    ptx::WaitForStores();
    GDN_UNROLL
    for (int column = 0; column < kWidth; column += kAtOnce)
      ptx::LoadColumns(InOwnLanes(address) + column, fragment.pairs + column / 4);
    return fragment;
  }

  GDN_DEVICE void Write(const Fragment<kWidth>& fragment) const {
    GDN_UNROLL
    for (int column = 0; column < kWidth; column += kAtOnce)
      ptx::StoreColumns(InOwnLanes(address) + column, fragment.pairs + column / 4);
  }

  GDN_DEVICE void Discard() const {}

  uint32_t address;
};

template <typename Element, int kColumn>
struct Operand {
  template <typename Cores>
  GDN_DEVICE explicit Operand(const Cores& cores) : address(cores.first_column() + kColumn) {
    static_assert(kColumn + kOperandColumns <= Cores::kGroupColumns);
  }

  GDN_DEVICE void Write(const Rounded<Element>& rounded) const {
    ptx::StoreOperandColumns(InOwnLanes(address), rounded.steps);
  }

  uint32_t address;
};

constexpr GDN_ANYWHERE int AllocationFor(int columns) {
  int allocation = 32;
  while (allocation < columns) allocation *= 2;
  return allocation;
}

template <typename Element, int kGroups, int kColumns>
class Cores {
 public:
  static constexpr int kGroupColumns = kColumns;
  static constexpr int kAllocation = AllocationFor(kGroups * kColumns);
  static_assert(kGroups <= kMostGroups && kAllocation <= kMostColumns);

  GDN_DEVICE explicit Cores(CoresShared& shared) : done_(&shared.done[Group()]) {
    if (ptx::Warp() == 0) {
      ptx::AllocateColumns(&shared.memory, kAllocation);
      // Or no other block on this multiprocessor could allocate until this one ends.
      ptx::RelinquishAllocation();
    }
    if (Issues()) ptx::InitBarrier(done_);
    SyncAll();
    first_column_ = shared.memory + Group() * kColumns;
  }

  Cores(const Cores&) = delete;
  Cores& operator=(const Cores&) = delete;

  GDN_DEVICE ~Cores() {
    ptx::WaitForStores();
    SyncAll();
    if (ptx::Warp() == 0) ptx::FreeColumns(first_column_, kAllocation);
  }

  GDN_DEVICE uint32_t first_column() const { return first_column_; }

  template <typename Issue>
  GDN_DEVICE void Start(const Issue& issue) {
    ptx::WaitForStores();
    ptx::FenceBeforeSync();
    SyncGroup();
    ptx::FenceAfterSync();
    if (Issues()) issue(Mma{});
    ptx::SyncWarp();
  }

  // No thread can miss a phase, since a Start, with its barrier, lies between any two of these.
  GDN_DEVICE void Wait() {
    if (Issues()) ptx::CommitProducts(done_);
    ptx::SyncWarp();
    ptx::WaitForPhase(done_, parity_);
    parity_ ^= 1;
    ptx::SyncWarp();
    ptx::FenceAfterSync();
  }

 private:
  struct Mma {
    template <int kWidth, int kColumn, typename A, typename B>
    GDN_DEVICE void operator()(Accumulator<kWidth, kColumn>& sum, const A& a, B b, bool add) const {
      static_assert(B::kOuterSize == kWidth);
      GDN_UNROLL
      for (int step = 0; step < kSteps; ++step) {
        ptx::Mma(sum.address, StepOf(a, step), Sm100Descriptor(b, step),
                 Sm100Instruction<Element, B>(), add || step > 0);
      }
    }
  };

  static GDN_DEVICE uint64_t StepOf(TileOperand<kChunk, false> a, int step) {
    return Sm100Descriptor(a, step);
  }

  template <int kColumn>
  static GDN_DEVICE uint32_t StepOf(const Operand<Element, kColumn>& a, int step) {
    return a.address + step * (kStep / 2);
  }

  static GDN_DEVICE bool Issues() { return ThreadInGroup() == 0; }

  static GDN_DEVICE void SyncAll() {
    ptx::SyncWarp();
    ptx::FenceBeforeSync();
    ptx::SyncAt(kCoresBarrier, kGroups * kGroupThreads);
    ptx::FenceAfterSync();
  }

  uint64_t* done_;
  uint32_t first_column_;
  uint32_t parity_ = 0;
};

}  // namespace assay::gdn
