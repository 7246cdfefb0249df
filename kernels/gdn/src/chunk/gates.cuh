// Reads and writes gates, which are floats or have the inputs' dtype.
#pragma once

#include "chunk/place.cuh"

namespace assay::gdn {

template <typename Element>
GDN_DEVICE float Widen(Bits bits) {
  return ptx::Unpack<Element>(bits).x;
}
template <typename Element>
GDN_DEVICE float Widen(float value) {
  return value;
}

template <typename Element>
GDN_DEVICE void Narrow(Bits& to, float value) {
  to = static_cast<Bits>(ptx::Pack<Element>({value, 0}));
}
template <typename Element>
GDN_DEVICE void Narrow(float& to, float value) {
  to = value;
}

// Calls `use` with the chunk's rows of a gate, so that its dtype is asked once for many values.
template <typename Function>
GDN_DEVICE void WithGateRows(const Chunk& chunk, const Array& gate, int width,
                             const Function& use) {
  if (gate.is_wide) {
    use(chunk.RowsOf(static_cast<float*>(gate.data), width));
  } else {
    use(chunk.RowsOf(static_cast<Bits*>(gate.data), width));
  }
}

template <typename Element, typename Value>
GDN_DEVICE float ReadGate(const Strip<Value>& strip, int row) {
  return Widen<Element>(strip.Has(row) ? *strip.At(row) : Value{});
}

template <typename Element, typename Value>
GDN_DEVICE void WriteGate(const Strip<Value>& strip, int row, float value) {
  if (strip.Has(row)) Narrow<Element>(*strip.At(row), value);
}

// Of a gate with one value a token, for tokens 2 * lane and the next. Zeros if it is null.
template <typename Element>
GDN_DEVICE Pair ReadLanesTokens(const Chunk& chunk, const Array& gate) {
  Pair values{};
  if (gate.data == nullptr) return values;
  WithGateRows(chunk, gate, 1, [&](const auto& rows) {
    const auto strip = rows.From(2 * Lane(), 0);
    values = {ReadGate<Element>(strip, 0), ReadGate<Element>(strip, 1)};
  });
  return values;
}

template <typename Element>
GDN_DEVICE void WriteLanesTokens(const Chunk& chunk, const Array& gate, Pair values) {
  WithGateRows(chunk, gate, 1, [&](const auto& rows) {
    const auto strip = rows.From(2 * Lane(), 0);
    WriteGate<Element>(strip, 0, values.x);
    WriteGate<Element>(strip, 1, values.y);
  });
}

// Below -30 nothing survives that fp32 could add to the rest. Stopping there keeps differences of
// the running sum precise, and lets -inf mean "forget everything".
GDN_DEVICE float Log2Decay(float g) {
  constexpr float kLeast = -30;
  constexpr float kLog2E = 1.44269504F;
  return (g < kLeast ? kLeast : g) * kLog2E;
}

// G in base 2, for one decay a channel. Both Pieces and fragments read it without bank conflicts.
template <int kWidth>
struct alignas(16) DecayTable {
  GDN_DEVICE float& At(int row, int channel) {
    return values[row][channel / 4 % 2 * (kWidth / 2 + 4) + channel / 8 * 4 + channel % 4];
  }
  // A constant count of `pieces` further along the row adds nothing to the cost of the address.
  GDN_DEVICE Pair& PairAt(int row, int channel, int pieces) {
    return *reinterpret_cast<Pair*>(&At(row, channel) + 4 * pieces);
  }

  template <typename Element>
  GDN_DEVICE void Fill(const Problem& problem, const Chunk& chunk) {
    const int channel = ptx::Thread();
    if (channel >= kWidth) return;
    WithGateRows(chunk, problem.g, problem.key_dim, [&](const auto& rows) {
      const auto strip = rows.From(0, channel);
      float g[kChunk];
      Unrolled<kChunk>([&](int row) { g[row] = ReadGate<Element>(strip, row); });
      float sum = 0;
      Unrolled<kChunk>([&](int row) { At(row, channel) = sum += Log2Decay(g[row]); });
    });
  }

  float values[kChunk][kWidth + 8];
};

}  // namespace assay::gdn
