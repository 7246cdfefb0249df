// Copies by the copy engine, which hold up no warp as a queue of small copies does.
#pragma once

#include "ptx/base.cuh"

namespace assay::gdn::ptx {

// These two are for one thread. Each phase of `arrival` ends when so many copies have come.
GDN_DEVICE void InitArrival(uint64_t* arrival, int copies) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(SharedAddress(arrival)), "r"(copies)
               : "memory");
  FenceAsyncProxy();
}

// From global to shared memory, in which earlier writes must have been fenced.
GDN_DEVICE void CopyBulk(void* to, const void* from, uint32_t bytes, uint64_t* arrival) {
  asm volatile(
      "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(SharedAddress(arrival)),
      "r"(bytes)
      : "memory");
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
          "r"(SharedAddress(to)),
      "l"(from), "r"(bytes), "r"(SharedAddress(arrival))
      : "memory");
}

// Returns once the phase of this parity has ended.
GDN_DEVICE void WaitForArrival(uint64_t* arrival, uint32_t parity) {
  for (uint32_t has_ended = 0; has_ended == 0;) {
    asm volatile(
        "{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2;\n"
        "selp.b32 %0, 1, 0, p; }"
        : "=r"(has_ended)
        : "r"(SharedAddress(arrival)), "r"(parity)
        : "memory");
  }
}

}  // namespace assay::gdn::ptx
