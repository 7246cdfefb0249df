// Wrappers of the instructions that both chips have. model/cpu/ has the same ones for a CPU.
#pragma once

#include <cuda_fp16.h>

#include <cassert>

#include "types.h"

#define GDN_DEVICE __device__ __forceinline__
#define GDN_ANYWHERE __host__ __device__ __forceinline__
#define GDN_UNROLL _Pragma("unroll")
#define GDN_ROLLED _Pragma("unroll 1")
// Ends the kernel with a message, as PyTorch's checks of indices do.
#define GDN_REQUIRE(condition, message) \
  ((condition) ? void() : __assert_fail(message, __FILE__, __LINE__, __func__))

namespace assay::gdn::ptx {

inline constexpr uint32_t kAllLanes = 0xffffffff;

// The mask spares each division of it a correction for the sign.
GDN_DEVICE int Thread() { return static_cast<int>(threadIdx.x & 1023); }
GDN_DEVICE int Block() { return static_cast<int>(blockIdx.x); }

// The shuffle tells the compiler that all lanes agree.
GDN_DEVICE int Warp() { return __shfl_sync(kAllLanes, Thread() / kWarpThreads, 0); }

GDN_DEVICE uint32_t SharedAddress(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

GDN_DEVICE void SyncBlock() { __syncthreads(); }

GDN_DEVICE void SyncAt(int barrier, int threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(barrier), "r"(threads) : "memory");
}

GDN_DEVICE void SyncWarp() { __syncwarp(); }

GDN_DEVICE float FromLane(float value, int lane) { return __shfl_sync(kAllLanes, value, lane); }

GDN_DEVICE float FromLaneXor(float value, int mask) {
  return __shfl_xor_sync(kAllLanes, value, mask);
}

// Sixteen bytes from global to shared memory, or zeros, for which `from` is not read.
GDN_DEVICE void CopyAsync(void* to, const void* from, bool is_real) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(SharedAddress(to)), "l"(from),
               "r"(is_real ? 16 : 0)
               : "memory");
}

GDN_DEVICE void CommitCopies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

template <int kPending>
GDN_DEVICE void WaitForCopies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
}

// The tensor cores may read what this thread wrote to shared memory only after this.
GDN_DEVICE void FenceAsyncProxy() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

GDN_DEVICE void StoreShared(Words* to, const Words& words) { *to = words; }

// To global memory that will not be read soon, so the cache gives it up first.
GDN_DEVICE void StoreForLater(Words* to, const Words& words) {
  __stcs(reinterpret_cast<uint4*>(to), {words.at[0], words.at[1], words.at[2], words.at[3]});
}

// Brings a line of global memory into the cache.
GDN_DEVICE void Prefetch(const void* from) { asm volatile("prefetch.global.L2 [%0];" ::"l"(from)); }

GDN_DEVICE void Sleep(int cycles) {
  for (const int64_t start = clock64(); clock64() - start < cycles;) {
  }
}

// Lane l names row l % 8 of matrix l / 8.
template <bool kTranspose>
GDN_DEVICE Words LoadMatrices(const void* row) {
  Words words;
  if constexpr (kTranspose) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words.at[0]), "=r"(words.at[1]), "=r"(words.at[2]), "=r"(words.at[3])
                 : "r"(SharedAddress(row))
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words.at[0]), "=r"(words.at[1]), "=r"(words.at[2]), "=r"(words.at[3])
                 : "r"(SharedAddress(row))
                 : "memory");
  }
  return words;
}

template <bool kTranspose>
GDN_DEVICE void StoreMatrices(void* row, const Words& words) {
  if constexpr (kTranspose) {
    asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(
                     SharedAddress(row)),
                 "r"(words.at[0]), "r"(words.at[1]), "r"(words.at[2]), "r"(words.at[3])
                 : "memory");
  } else {
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(
                     SharedAddress(row)),
                 "r"(words.at[0]), "r"(words.at[1]), "r"(words.at[2]), "r"(words.at[3])
                 : "memory");
  }
}

// To nearest, with `x` in the low half.
template <typename Element>
GDN_DEVICE uint32_t Pack(Pair pair) {
  uint32_t word;
  if constexpr (std::is_same_v<Element, Half>) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(pair.y), "f"(pair.x));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(pair.y), "f"(pair.x));
  }
  return word;
}

template <typename Element>
GDN_DEVICE Pair Unpack(uint32_t word) {
  if constexpr (std::is_same_v<Element, Half>) {
    return {__half2float(__ushort_as_half(word & 0xffff)),
            __half2float(__ushort_as_half(word >> 16))};
  } else {
    return {__uint_as_float(word << 16), __uint_as_float(word & 0xffff0000)};
  }
}

// The compiler must take the register as changed here. So it cannot move its reads and writes past
// the instructions around, nor hoist what is made of it out of a loop.
GDN_DEVICE void Pin(float& value) { asm volatile("" : "+f"(value)); }
GDN_DEVICE void Pin(uint32_t& value) { asm volatile("" : "+r"(value)); }

// In global memory. The compiler cannot then make each nearby address from scratch, in 64 bits.
template <typename Value>
GDN_DEVICE Value* Opaque(Value* pointer) {
  asm("" : "+l"(pointer));
  __builtin_assume(__isGlobal(pointer));
  return pointer;
}

GDN_DEVICE float Exp2(float x) {
  float power;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x));
  return power;
}

GDN_DEVICE float ReciprocalRoot(float x) { return rsqrtf(x); }
GDN_DEVICE uint32_t BitsOf(float x) { return __float_as_uint(x); }
GDN_DEVICE float FloatOf(uint32_t bits) { return __uint_as_float(bits); }

}  // namespace assay::gdn::ptx
