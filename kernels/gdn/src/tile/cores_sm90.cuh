// The tile interface on Hopper, where slots are registers.
#pragma once

#include "ptx/wgmma.cuh"
#include "tile/slots.cuh"

namespace assay::gdn {

template <int kWidth, int kColumn>
struct Accumulator {
  template <typename Cores>
  GDN_DEVICE explicit Accumulator(const Cores& /*cores*/) {
    static_assert(kColumn + kWidth <= Cores::kGroupColumns);
  }

  GDN_DEVICE Fragment<kWidth> Read() {
    Pin();
    return values;
  }

  GDN_DEVICE void Write(const Fragment<kWidth>& fragment) {
    values = fragment;
    Pin();
  }

  GDN_DEVICE void Discard() { values = {}; }

  GDN_DEVICE void Pin() {
    ForEachPair<kWidth>([&](int pair) {
      ptx::Pin(values[pair].x);
      ptx::Pin(values[pair].y);
    });
  }

  Fragment<kWidth> values;
};

template <typename Element, int kColumn>
struct Operand {
  template <typename Cores>
  GDN_DEVICE explicit Operand(const Cores& /*cores*/) {
    static_assert(kColumn + kOperandColumns <= Cores::kGroupColumns);
  }

  GDN_DEVICE void Write(const Rounded<Element>& rounded) {
    values = rounded;
    ForEachPair([&](int pair) { ptx::Pin(values.Word(pair)); });
  }

  Rounded<Element> values;
};

template <typename Element, int kGroups, int kColumns>
class Cores {
 public:
  static constexpr int kGroupColumns = kColumns;
  static_assert(kGroups <= kMostGroups && kGroups * kColumns <= kMostColumns);

  GDN_DEVICE explicit Cores(CoresShared& /*shared*/) {}

  template <typename Issue>
  GDN_DEVICE void Start(const Issue& issue) {
    ptx::WgmmaFence();
    issue(Mma{});
    ptx::WgmmaCommit();
  }

  GDN_DEVICE void Wait() { ptx::WgmmaWait(); }

 private:
  struct Mma {
    template <int kWidth, int kColumn, typename A, typename B>
    GDN_DEVICE void operator()(Accumulator<kWidth, kColumn>& sum, const A& a, B b, bool add) const {
      static_assert(B::kOuterSize == kWidth);
      GDN_UNROLL
      for (int step = 0; step < kSteps; ++step) {
        ptx::Wgmma<Element, B::kMnMajor>(sum.values.pairs, StepOf(a, step), b.Descriptor(step),
                                         add || step > 0);
      }
    }
  };

  static GDN_DEVICE uint64_t StepOf(TileOperand<kChunk, false> a, int step) {
    return a.Descriptor(step);
  }

  template <int kColumn>
  static GDN_DEVICE const Words& StepOf(const Operand<Element, kColumn>& a, int step) {
    return a.values.steps[step];
  }
};

}  // namespace assay::gdn
