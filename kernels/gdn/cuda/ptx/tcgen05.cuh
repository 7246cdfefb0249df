// Wrappers of Blackwell's tensor cores and tensor memory. model/tcgen05/ has the same ones for a
// machine without them. An address in tensor memory is its lane times 65,536 plus its column.
#pragma once

#include "ptx/bulk.cuh"

#define GDN_EIGHT(use, d, i)                                                                    \
  use(d[i].x), use(d[i].y), use(d[i + 1].x), use(d[i + 1].y), use(d[i + 2].x), use(d[i + 2].y), \
      use(d[i + 3].x), use(d[i + 3].y)
#define GDN_FOUR(words) "r"(words.at[0]), "r"(words.at[1]), "r"(words.at[2]), "r"(words.at[3])
#define GDN_SIXTEEN "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15}"

namespace assay::gdn::ptx {

// These three are for one whole warp.
GDN_DEVICE void AllocateColumns(uint32_t* address, uint32_t columns) {
  asm volatile("tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [%0], %1;" ::"r"(
                   SharedAddress(address)),
               "r"(columns)
               : "memory");
}

GDN_DEVICE void RelinquishAllocation() {
  asm volatile("tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned;" ::: "memory");
}

GDN_DEVICE void FreeColumns(uint32_t address, uint32_t columns) {
  asm volatile("tcgen05.dealloc.cta_group::1.sync.aligned.b32 %0, %1;" ::"r"(address), "r"(columns)
               : "memory");
}

// 16 lanes by 32 columns. It waits, so that the compiler cannot touch the registers too early.
GDN_DEVICE void LoadColumns(uint32_t address, Pair* d) {
  asm volatile("tcgen05.ld.sync.aligned.16x256b.x4.b32 " GDN_SIXTEEN
               ", [%16];\n"
               "tcgen05.wait::ld.sync.aligned;"
               : GDN_EIGHT("=f", d, 0), GDN_EIGHT("=f", d, 4)
               : "r"(address)
               : "memory");
}

GDN_DEVICE void StoreColumns(uint32_t address, const Pair* d) {
  asm volatile("tcgen05.st.sync.aligned.16x256b.x4.b32 [%16], " GDN_SIXTEEN
               ";" ::GDN_EIGHT("f", d, 0),
               GDN_EIGHT("f", d, 4), "r"(address)
               : "memory");
}

// The same columns, with two elements in each.
GDN_DEVICE void StoreOperandColumns(uint32_t address, const Words (&a)[4]) {
  asm volatile("tcgen05.st.sync.aligned.16x128b.x8.b32 [%16], " GDN_SIXTEEN ";" ::GDN_FOUR(a[0]),
               GDN_FOUR(a[1]), GDN_FOUR(a[2]), GDN_FOUR(a[3]), "r"(address)
               : "memory");
}

GDN_DEVICE void WaitForStores() { asm volatile("tcgen05.wait::st.sync.aligned;" ::: "memory"); }
GDN_DEVICE void FenceBeforeSync() {
  asm volatile("tcgen05.fence::before_thread_sync;" ::: "memory");
}
GDN_DEVICE void FenceAfterSync() { asm volatile("tcgen05.fence::after_thread_sync;" ::: "memory"); }

// The rest is for one thread. `a` is a descriptor here, and an address in tensor memory below.
GDN_DEVICE void Mma(uint32_t d, uint64_t a, uint64_t b, uint32_t instruction, bool add) {
  asm volatile(
      "{ .reg .pred p; setp.ne.b32 p, %4, 0;\n"
      "tcgen05.mma.cta_group::1.kind::f16 [%0], %1, %2, %3, p; }" ::"r"(d),
      "l"(a), "l"(b), "r"(instruction), "r"(int{add})
      : "memory");
}

GDN_DEVICE void Mma(uint32_t d, uint32_t a, uint64_t b, uint32_t instruction, bool add) {
  asm volatile(
      "{ .reg .pred p; setp.ne.b32 p, %4, 0;\n"
      "tcgen05.mma.cta_group::1.kind::f16 [%0], [%1], %2, %3, p; }" ::"r"(d),
      "r"(a), "l"(b), "r"(instruction), "r"(int{add})
      : "memory");
}

// For one arrival a phase.
GDN_DEVICE void InitBarrier(uint64_t* barrier) {
  asm volatile(
      "mbarrier.init.shared::cta.b64 [%0], 1;\n"
      "fence.mbarrier_init.release.cluster;" ::"r"(SharedAddress(barrier))
      : "memory");
}

// Arrives once all of this thread's products are done.
GDN_DEVICE void CommitProducts(uint64_t* barrier) {
  asm volatile("tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [%0];" ::"r"(
                   SharedAddress(barrier))
               : "memory");
}

// For any thread. Returns once the phase of this parity has ended.
GDN_DEVICE void WaitForPhase(uint64_t* barrier, uint32_t parity) {
  WaitForArrival(barrier, parity);
}

}  // namespace assay::gdn::ptx
