// Makes a gate from its raw values, or takes its gradients, in one pass over them.
#pragma once

#include <cmath>

#include "chunk/gates.cuh"
#include "passes.h"
#include "ptx/launch.cuh"

namespace assay::gdn {

// A thread keeps to one of a token's gates, so that it sums for one bias and one rate.
template <typename Element, typename Value, bool kBackward>
struct Activate {
  static constexpr int kThreads = 256;
  static constexpr int kBlocksPerSm = 4;
  static constexpr int kAtOnce = 8;
  struct Shared {};

  struct Point {
    float gate;
    // By x, and by the rate's logarithm.
    float slope;
    float by_log_rate;
  };

  static GDN_DEVICE Point At(const Activation& call, float x, float rate) {
    const float inner = call.is_bounded ? rate * x : x;
    const float small = expf(-fabsf(inner));
    const float large_sigmoid = 1 / (1 + small);
    const float sigmoid = inner < 0 ? small * large_sigmoid : large_sigmoid;
    if (call.is_bounded) {
      const float slope = call.bound * rate * small * large_sigmoid * large_sigmoid;
      return {call.bound * sigmoid, slope, slope * x};
    }
    const float gate = -rate * ((x < 0 ? 0 : x) + log1pf(small));
    return {gate, -rate * sigmoid, gate};
  }

  static GDN_DEVICE void Run(const Activation& call, Shared& /*shared*/) {
    const int own = ptx::Block() * kThreads + ptx::Thread();
    if (own >= call.threads) return;
    const int column = own % call.width;
    const float bias = call.bias == nullptr ? 0 : call.bias[column];
    const float rate = call.log_rate == nullptr ? 1 : expf(call.log_rate[column / call.head_width]);
    const int64_t stride = call.threads;
    float d_bias = 0;
    float d_log_rate = 0;
    for (int64_t first = own; first < call.elements; first += kAtOnce * stride) {
      Value raw[kAtOnce] = {};
      float d_gate[kAtOnce] = {};
      Unrolled<kAtOnce>([&](int next) {
        const int64_t index = first + next * stride;
        if (index >= call.elements) return;
        raw[next] = static_cast<const Value*>(call.raw.data)[index];
        if (kBackward) d_gate[next] = call.gate[index];
      });
      Unrolled<kAtOnce>([&](int next) {
        const int64_t index = first + next * stride;
        if (index >= call.elements) return;
        const Point point = At(call, Widen<Element>(raw[next]) + bias, rate);
        if (!kBackward) {
          call.gate[index] = point.gate;
          return;
        }
        Narrow<Element>(static_cast<Value*>(call.d_raw)[index], d_gate[next] * point.slope);
        d_bias += d_gate[next] * point.slope;
        d_log_rate += d_gate[next] * point.by_log_rate;
      });
    }
    if (call.d_bias != nullptr) call.d_bias[own] = d_bias;
    if (call.d_log_rate != nullptr) call.d_log_rate[own] = d_log_rate;
  }
};

template <typename Element>
void LaunchActivation(const Activation& call) {
  [[maybe_unused]] const ptx::UsingDevice device(call.device);
  const auto launch = [&](auto value) {
    using Forward = Activate<Element, decltype(value), false>;
    using Backward = Activate<Element, decltype(value), true>;
    const int blocks = (call.threads + Forward::kThreads - 1) / Forward::kThreads;
    call.d_raw == nullptr ? ptx::Launch<Forward>(call, blocks)
                          : ptx::Launch<Backward>(call, blocks);
  };
  call.raw.is_wide ? launch(float{}) : launch(Bits{});
}

}  // namespace assay::gdn
