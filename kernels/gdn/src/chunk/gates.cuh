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

template <typename Element, typename Value>
GDN_DEVICE Four ReadFourGates(const Strip<Value>& strip, int row) {
  const auto raw =
      strip.Has(row) ? *reinterpret_cast<FourOf<Value>*>(strip.At(row)) : FourOf<Value>{};
  Four wide;
  Unrolled<4>([&](int next) { wide.at[next] = Widen<Element>(raw.at[next]); });
  return wide;
}

template <typename Element, typename Value>
GDN_DEVICE void WriteFourGates(const Strip<Value>& strip, int row, const Four& values,
                               float scale) {
  FourOf<Value> narrow;
  Unrolled<4>([&](int next) { Narrow<Element>(narrow.at[next], values.at[next] * scale); });
  if (strip.Has(row)) *reinterpret_cast<FourOf<Value>*>(strip.At(row)) = narrow;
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
    return values[row * kStride + row / 8 * 8 + channel / 4 % 2 * (kWidth / 2 + 4) +
                  channel / 8 * 4 + channel % 4];
  }
  // A constant count of `pieces` further along the row adds nothing to the cost of the address.
  GDN_DEVICE Pair& PairAt(int row, int channel, int pieces) {
    return *reinterpret_cast<Pair*>(&At(row, channel) + 4 * pieces);
  }

  // To sum down the rows, a thread takes eight rows of four channels, and a warp whole channels.
  static constexpr int kOwnRows = 8;
  static constexpr int kWarpChannels = 16;
  // Of the 128 channels from `first` on.
  struct OwnGates {
    Four rows[kOwnRows];
    int first;
  };

  template <typename Kind>
  static GDN_DEVICE OwnGates Read(const Problem& problem, const Chunk& chunk, int first = 0) {
    OwnGates own{{}, first};
    WithGateRows(chunk, problem.g, problem.key_dim, [&](const auto& rows) {
      const auto strip = rows.From(OwnRow(), FirstKey<Kind>(problem) + first + OwnChannel());
      Unrolled<kOwnRows>(
          [&](int row) { own.rows[row] = ReadFourGates<typename Kind::Element>(strip, row); });
    });
    return own;
  }

  GDN_DEVICE void Fill(OwnGates own) {
    if (ptx::Warp() * kWarpChannels >= kWidth) return;
    Unrolled<kOwnRows>([&](int row) {
      for (float& g : own.rows[row].at) g = Log2Decay(g);
    });
    Accumulate<false>(own.rows, {});
    Unrolled<kOwnRows>([&](int row) { OwnFour(row, own.first) = own.rows[row]; });
  }

  // Once dG has replaced G: stores its running sum from the end, which starts at for_all(channel).
  template <typename Kind, typename Function>
  GDN_DEVICE void StoreGradient(const Problem& problem, const Chunk& chunk, float scale,
                                const Function& for_all) {
    using Element = typename Kind::Element;
    Four own[kOwnRows];
    Four start;
    Unrolled<kOwnRows>([&](int row) { own[row] = OwnFour(row); });
    Unrolled<4>([&](int next) { start.at[next] = for_all(OwnChannel() + next); });
    Accumulate<true>(own, start);
    WithGateRows(chunk, problem.d_g, problem.key_dim, [&](const auto& rows) {
      const auto strip = rows.From(OwnRow(), FirstKey<Kind>(problem) + OwnChannel());
      Unrolled<kOwnRows>([&](int row) { WriteFourGates<Element>(strip, row, own[row], scale); });
    });
  }

  static GDN_DEVICE int OwnRow() { return Lane() / 2 % 8 * kOwnRows; }
  static GDN_DEVICE int OwnChannel() {
    return ptx::Thread() / kWarpThreads * kWarpChannels + Lane() / 16 * 8 + Lane() % 2 * 4;
  }
  GDN_DEVICE Four& OwnFour(int row, int first_channel = 0) {
    return *reinterpret_cast<Four*>(&At(OwnRow() + row, first_channel + OwnChannel()));
  }

  template <bool kBackwards>
  static GDN_DEVICE void Accumulate(Four (&own)[kOwnRows], const Four& start) {
    Unrolled<4>([&](int channel) {
      float sum = 0;
      Unrolled<kOwnRows>([&](int turn) {
        float& value = own[kBackwards ? kOwnRows - 1 - turn : turn].at[channel];
        value = sum += value;
      });
      const float others = start.at[channel] + SumOfOtherSide<kBackwards, 2, 16>(sum);
      Unrolled<kOwnRows>([&](int row) { own[row].at[channel] += others; });
    });
  }

  static constexpr int kStride = kWidth + 8;
  float values[kChunk * kStride + kChunk];
};

}  // namespace assay::gdn
