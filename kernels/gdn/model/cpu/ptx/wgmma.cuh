// cuda/ptx/wgmma.cuh, on the model.
#pragma once

#include "ptx/base.cuh"

namespace assay::gdn::ptx {

struct WgmmaCall {
  Pair* d;
  int columns;
  // Null if A is in shared memory.
  const Words* a_registers;
  uint64_t a;
  uint64_t b;
  bool add;
  bool mn_major_b;
  bool is_half;
};

void Wgmma(WgmmaCall call);

template <typename Element, bool kMnMajorB>
void Wgmma(Pair (&d)[16], uint64_t a, uint64_t b, bool add) {
  Wgmma({d, 64, nullptr, a, b, add, kMnMajorB, std::is_same_v<Element, Half>});
}

template <typename Element, bool kMnMajorB, int kPairs>
void Wgmma(Pair (&d)[kPairs], const Words& a, uint64_t b, bool add) {
  Wgmma({d, 4 * kPairs, &a, 0, b, add, kMnMajorB, std::is_same_v<Element, Half>});
}

void WgmmaFence();
void WgmmaCommit();
void WgmmaWait();

}  // namespace assay::gdn::ptx
