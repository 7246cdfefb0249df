// All that differs between running the model of tcgen05 on a card and on the CPU model.
#pragma once

#include "ptx/launch.cuh"
#include "state.cuh"

#ifdef __CUDACC__

#define GDN_OUT_OF_LINE static __device__ __noinline__

namespace assay::gdn::model {

inline constexpr int kMostPolls = 4'000'000;

static __device__ Launched launched;

GDN_DEVICE Bits SharedElement(uint32_t address) {
  return *static_cast<const volatile Bits*>(__cvta_shared_to_generic(address));
}
GDN_DEVICE void LetOthersRun() { __nanosleep(1000); }
GDN_DEVICE void FenceBlock() { __threadfence_block(); }

// Zeros that both sides can reach.
inline void* NewMemory(size_t bytes) {
  void* memory = nullptr;
  ptx::Check(cudaMalloc(&memory, bytes));
  ptx::Check(cudaMemset(memory, 0, bytes));
  return memory;
}
inline void DeleteMemory(void* memory) { cudaFree(memory); }

static inline void Announce(const Launched& next) {
  ptx::Check(cudaMemcpyToSymbol(launched, &next, sizeof(next)));
  ptx::Check(cudaDeviceSynchronize());
}

inline Broken AwaitBroken(const Broken* on_device) {
  Broken broken;
  ptx::Check(cudaDeviceSynchronize());
  ptx::Check(cudaMemcpy(&broken, on_device, sizeof(broken), cudaMemcpyDeviceToHost));
  return broken;
}

}  // namespace assay::gdn::model

#else

#include <cstdlib>

#if __has_attribute(optimize)
#define GDN_OUT_OF_LINE __attribute__((optimize("O3"))) inline
#else
#define GDN_OUT_OF_LINE inline
#endif

namespace assay::gdn::model {

inline constexpr int kMostPolls = 200;

inline Launched launched;

inline Bits SharedElement(uint32_t address) {
  return cpu::ReadForTensorCores(address & ~15U)[address % 16 / 2];
}
inline void LetOthersRun() { cpu::Yield(); }
inline void FenceBlock() {}

inline void* NewMemory(size_t bytes) { return std::calloc(bytes, 1); }
inline void DeleteMemory(void* memory) { std::free(memory); }
inline void Announce(const Launched& next) { launched = next; }
inline Broken AwaitBroken(const Broken* broken) { return *broken; }

}  // namespace assay::gdn::model

#endif
