// cuda/ptx/base.cuh, on the model.
#pragma once

#include <bit>
#include <cmath>

#include "machine.h"

#define GDN_DEVICE inline
#define GDN_ANYWHERE inline
#define GDN_UNROLL
#define GDN_ROLLED
#define GDN_REQUIRE(condition, message) ((condition) ? void() : ::assay::gdn::cpu::Fail(message))

namespace assay::gdn::ptx {

inline int Thread() { return cpu::ThreadIndex(); }
inline int Block() { return cpu::BlockIndex(); }
inline uint32_t SharedAddress(const void* pointer) { return cpu::AddressOf(pointer, 1); }
inline void SyncBlock() { cpu::ArriveAndWait(0, 0); }
inline void SyncAt(int barrier, int threads) { cpu::ArriveAndWait(barrier, threads); }
void SyncWarp();

inline int Warp() {
  SyncWarp();
  return Thread() / kWarpThreads;
}

float FromLane(float value, int lane);
inline float FromLaneXor(float value, int mask) {
  return FromLane(value, (Thread() % kWarpThreads) ^ mask);
}

void CopyAsync(void* to, const void* from, bool is_real);
void CommitCopies();
void WaitForCopies(size_t pending);

template <int kPending>
void WaitForCopies() {
  WaitForCopies(kPending);
}

inline void FenceAsyncProxy() { cpu::FenceOwnWrites(); }
inline void StoreShared(Words* to, const Words& words) { cpu::WriteUnfenced(to, words, Thread()); }

Words LoadMatrices(const void* row, bool transpose);
void StoreMatrices(void* row, const Words& words, bool transpose);

template <bool kTranspose>
Words LoadMatrices(const void* row) {
  return LoadMatrices(row, kTranspose);
}

template <bool kTranspose>
void StoreMatrices(void* row, const Words& words) {
  StoreMatrices(row, words, kTranspose);
}

Bits Rounding(float value, Half element);
Bits Rounding(float value, BFloat16 element);
float ValueOf(Bits bits, Half element);
inline float ValueOf(Bits bits, BFloat16 /*element*/) {
  return std::bit_cast<float>(uint32_t{bits} << 16);
}

template <typename Element>
uint32_t Pack(Pair pair) {
  return Rounding(pair.x, Element()) | uint32_t{Rounding(pair.y, Element())} << 16;
}

template <typename Element>
Pair Unpack(uint32_t word) {
  return {ValueOf(static_cast<Bits>(word), Element()), ValueOf(word >> 16, Element())};
}

template <typename Value>
void Pin(Value& /*value*/) {}

template <typename Value>
Value* Opaque(Value* pointer) {
  return pointer;
}

inline void Prefetch(const void* /*from*/) {}
inline void Sleep(int /*cycles*/) {}
inline void StoreForLater(Words* to, const Words& words) { *to = words; }

inline float Exp2(float x) { return x < -126 ? 0 : std::exp2(x); }
inline float ReciprocalRoot(float x) { return 1 / std::sqrt(x); }
inline uint32_t BitsOf(float x) { return std::bit_cast<uint32_t>(x); }
inline float FloatOf(uint32_t bits) { return std::bit_cast<float>(bits); }

}  // namespace assay::gdn::ptx
