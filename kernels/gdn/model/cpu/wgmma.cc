// Each warp makes its own 16 rows of a product, and waits for no other.
#include "ptx/wgmma.cuh"

#include "shared_operand.cuh"

namespace assay::gdn::ptx {
namespace {

constexpr int kDepth = 16;
constexpr int kWarpRows = 16;
constexpr int kMostColumns = 64;

using Calls = std::array<WgmmaCall, kWarpThreads>;
template <int kOuter>
using ByDepth = std::array<std::array<float, kOuter>, kDepth>;

float ValueIn(const WgmmaCall& call, Bits bits) {
  return call.is_half ? ValueOf(bits, Half()) : ValueOf(bits, BFloat16());
}

template <int kOuter>
ByDepth<kOuter> ReadShared(const WgmmaCall& call, uint64_t descriptor, bool mn_major, int first,
                           int count) {
  const uint32_t mode = descriptor >> 62;
  if (mode == 0) cpu::Fail("the model has only swizzled layouts");
  if ((descriptor & 0x3fffc000c000c000) != 0) cpu::Fail("a descriptor has bits that must be 0");
  const auto operand = model::SharedOperand::Decode(descriptor, 256 >> mode, mn_major);
  ByDepth<kOuter> values{};
  for (int outer = 0; outer < count; outer += mn_major ? 8 : 1) {
    for (int depth = 0; depth < kDepth; depth += mn_major ? 1 : 8) {
      const Bits* piece = cpu::ReadForTensorCores(operand.AddressOf(first + outer, depth));
      for (int next = 0; next < 8; ++next) {
        (mn_major ? values[depth][outer + next] : values[depth + next][outer]) =
            ValueIn(call, piece[next]);
      }
    }
  }
  return values;
}

ByDepth<kWarpRows> ReadRegisters(const Calls& calls) {
  ByDepth<kWarpRows> values{};
  for (int lane = 0; lane < kWarpThreads; ++lane) {
    for (int element = 0; element < 8; ++element) {
      const uint32_t word = calls[lane].a_registers->at[element / 2];
      values[element / 4 * 8 + lane % 4 * 2 + element % 2][element / 2 % 2 * 8 + lane / 4] =
          ValueIn(calls[0], static_cast<Bits>(word >> (element % 2 * 16)));
    }
  }
  return values;
}

void Multiply(const Calls& calls, int warp) {
  const WgmmaCall& call = calls[0];
  const auto a = call.a_registers != nullptr
                     ? ReadRegisters(calls)
                     : ReadShared<kWarpRows>(call, call.a, false, warp * kWarpRows, kWarpRows);
  const auto b = ReadShared<kMostColumns>(call, call.b, call.mn_major_b, 0, call.columns);
  for (int row = 0; row < kWarpRows; ++row) {
    std::array<float, kMostColumns> sums{};
    for (int depth = 0; depth < kDepth; ++depth) {
      for (int column = 0; column < kMostColumns; ++column)
        sums[column] += a[depth][row] * b[depth][column];
    }
    for (int column = 0; column < call.columns; column += 2) {
      Pair& d = calls[row % 8 * 4 + column % 8 / 2].d[column / 8 * 2 + row / 8];
      d = {sums[column] + (call.add ? d.x : 0), sums[column + 1] + (call.add ? d.y : 0)};
    }
  }
}

}  // namespace

void Wgmma(WgmmaCall call) {
  cpu::WithWarp(&call, [](const cpu::Lanes& lanes) {
    Calls calls{};
    for (int lane = 0; lane < kWarpThreads; ++lane) {
      calls[lane] = *static_cast<WgmmaCall*>(lanes[lane]);
      if (calls[lane].a != calls[0].a || calls[lane].b != calls[0].b)
        cpu::Fail("the lanes of a warp disagree on a descriptor");
    }
    cpu::WarpState& state = cpu::OwnWarpState();
    if (!state.is_fenced) cpu::Fail("wgmma.fence is missing");
    const int warp = Thread() / kWarpThreads % kGroupWarps;
    if (!cpu::CurrentSchedule().late_products) return Multiply(calls, warp);
    state.uncommitted.emplace_back([calls, warp] { Multiply(calls, warp); });
  });
}

void WgmmaFence() {
  cpu::WithWarp(nullptr, [](const cpu::Lanes& /*lanes*/) { cpu::OwnWarpState().is_fenced = true; });
}

void WgmmaCommit() {
  cpu::WithWarp(nullptr, [](const cpu::Lanes& /*lanes*/) {
    cpu::WarpState& state = cpu::OwnWarpState();
    state.committed.insert(state.committed.end(), state.uncommitted.begin(),
                           state.uncommitted.end());
    state.uncommitted.clear();
    state.is_fenced = false;
  });
}

void WgmmaWait() {
  cpu::WithWarp(nullptr, [](const cpu::Lanes& /*lanes*/) {
    cpu::WarpState& state = cpu::OwnWarpState();
    for (const auto& multiply : state.committed) multiply();
    state.committed.clear();
  });
}

}  // namespace assay::gdn::ptx
