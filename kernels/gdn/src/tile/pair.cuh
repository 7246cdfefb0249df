// Arithmetic on two neighbours at once.
#pragma once

#include "ptx/base.cuh"

namespace assay::gdn {

GDN_DEVICE Pair operator+(Pair a, Pair b) { return {a.x + b.x, a.y + b.y}; }
GDN_DEVICE Pair operator-(Pair a, Pair b) { return {a.x - b.x, a.y - b.y}; }
GDN_DEVICE Pair operator*(Pair a, Pair b) { return {a.x * b.x, a.y * b.y}; }
GDN_DEVICE Pair operator*(Pair a, float b) { return {a.x * b, a.y * b}; }
GDN_DEVICE void operator+=(Pair& a, Pair b) { a = a + b; }

GDN_DEVICE Pair Both(float value) { return {value, value}; }
// Unlike `?:` it reads both, so that a choice between loads is not made with a branch.
GDN_DEVICE float Select(bool first, float a, float b) { return first ? a : b; }

GDN_DEVICE float Sum(Pair a) { return a.x + a.y; }
GDN_DEVICE Pair Exp2(Pair a) { return {ptx::Exp2(a.x), ptx::Exp2(a.y)}; }

// `index` is even.
// NOLINTNEXTLINE(readability-non-const-parameter): the result is written to.
GDN_DEVICE Pair& PairAt(float* values, int index) {
  return *reinterpret_cast<Pair*>(values + index);
}
GDN_DEVICE Pair PairAt(const float* values, int index) {
  return *reinterpret_cast<const Pair*>(values + index);
}

}  // namespace assay::gdn
