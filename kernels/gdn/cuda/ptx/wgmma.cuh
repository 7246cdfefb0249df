// Wrappers of Hopper's warpgroup MMA, for m64 n32 or n64 k16. `d` has half as many floats as the
// product has columns.
#pragma once

#include "ptx/base.cuh"

#define GDN_EIGHT(d, i)                                                             \
  "+f"(d[i].x), "+f"(d[i].y), "+f"(d[i + 1].x), "+f"(d[i + 1].y), "+f"(d[i + 2].x), \
      "+f"(d[i + 2].y), "+f"(d[i + 3].x), "+f"(d[i + 3].y)
#define GDN_FIRST_16 "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15"
#define GDN_NEXT_16 "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"

#define GDN_WGMMA_SHARED_64(type)                                                   \
  asm volatile(                                                                     \
      "{ .reg .pred p; setp.ne.b32 p, %34, 0;\n"                                    \
      "wgmma.mma_async.sync.aligned.m64n64k16.f32." type "." type " {" GDN_FIRST_16 \
      ", " GDN_NEXT_16 "}, %32, %33, p, 1, 1, 0, %35; }"                            \
      : GDN_EIGHT(d, 0), GDN_EIGHT(d, 4), GDN_EIGHT(d, 8), GDN_EIGHT(d, 12)         \
      : "l"(a), "l"(b), "r"(int{add}), "n"(int{kMnMajorB}))

#define GDN_WGMMA_REGISTERS_64(type)                                                   \
  asm volatile(                                                                        \
      "{ .reg .pred p; setp.ne.b32 p, %37, 0;\n"                                       \
      "wgmma.mma_async.sync.aligned.m64n64k16.f32." type "." type " {" GDN_FIRST_16    \
      ", " GDN_NEXT_16 "}, {%32, %33, %34, %35}, %36, p, 1, 1, %38; }"                 \
      : GDN_EIGHT(d, 0), GDN_EIGHT(d, 4), GDN_EIGHT(d, 8), GDN_EIGHT(d, 12)            \
      : "r"(a.at[0]), "r"(a.at[1]), "r"(a.at[2]), "r"(a.at[3]), "l"(b), "r"(int{add}), \
        "n"(int{kMnMajorB}))

#define GDN_WGMMA_REGISTERS_32(type)                                                   \
  asm volatile(                                                                        \
      "{ .reg .pred p; setp.ne.b32 p, %21, 0;\n"                                       \
      "wgmma.mma_async.sync.aligned.m64n32k16.f32." type "." type " {" GDN_FIRST_16    \
      "}, {%16, %17, %18, %19}, %20, p, 1, 1, %22; }"                                  \
      : GDN_EIGHT(d, 0), GDN_EIGHT(d, 4)                                               \
      : "r"(a.at[0]), "r"(a.at[1]), "r"(a.at[2]), "r"(a.at[3]), "l"(b), "r"(int{add}), \
        "n"(int{kMnMajorB}))

#define GDN_FOR_ELEMENT(instruction)             \
  if constexpr (std::is_same_v<Element, Half>) { \
    instruction("f16");                          \
  } else {                                       \
    instruction("bf16");                         \
  }

namespace assay::gdn::ptx {

// `a` and `b` are descriptors, and A is K-major.
template <typename Element, bool kMnMajorB>
GDN_DEVICE void Wgmma(Pair (&d)[16], uint64_t a, uint64_t b, bool add) {
  GDN_FOR_ELEMENT(GDN_WGMMA_SHARED_64)
}

template <typename Element, bool kMnMajorB>
GDN_DEVICE void Wgmma(Pair (&d)[16], const Words& a, uint64_t b, bool add) {
  GDN_FOR_ELEMENT(GDN_WGMMA_REGISTERS_64)
}

template <typename Element, bool kMnMajorB>
GDN_DEVICE void Wgmma(Pair (&d)[8], const Words& a, uint64_t b,
                      bool add){GDN_FOR_ELEMENT(GDN_WGMMA_REGISTERS_32)}

GDN_DEVICE void WgmmaFence() {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}
GDN_DEVICE void WgmmaCommit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
GDN_DEVICE void WgmmaWait() { asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory"); }

}  // namespace assay::gdn::ptx
