// The kernels and the models could share a misreading of the PTX manual. CUTLASS runs on the chips,
// so both are held against it here.
#include <gtest/gtest.h>

#include <cute/atom/copy_traits_sm100.hpp>
#include <cute/tensor.hpp>

#include "formats.cuh"
#include "tile/descriptors_sm100.cuh"
#include "tile/fragment.cuh"

namespace assay::gdn {
namespace {

using cute::Int;
using Theirs = cute::half_t;

// Indexed by (M or N, K), as CUTLASS's MMAs take it.
template <int kWidth, bool kMnMajor>
auto TheirTile() {
  namespace gmma = cute::GMMA;
  alignas(1024) static std::array<Theirs, kChunk * kChunk> memory;
  using Atom =
      std::conditional_t<!kMnMajor, gmma::Layout_K_SW128_Atom<Theirs>,
                         std::conditional_t<kWidth == 64, gmma::Layout_MN_SW128_Atom<Theirs>,
                                            gmma::Layout_MN_SW64_Atom<Theirs>>>;
  return cute::make_tensor(cute::make_smem_ptr(memory.data()),
                           cute::tile_to_shape(Atom{}, cute::Shape<Int<kWidth>, Int<kChunk>>{}));
}

template <typename AnyTileOperand>
class Operands : public testing::Test {
 protected:
  static constexpr int kWidth = AnyTileOperand::kOuterSize;
  static constexpr bool kMnMajor = AnyTileOperand::kMnMajor;

  static auto Tensor() { return TheirTile<kWidth, kMnMajor>(); }

  static uint32_t TheirOffset(int outer, int depth) {
    return (&Tensor()(outer, depth) - &Tensor()(0, 0)) * sizeof(Theirs);
  }
};

using AllOperands =
    testing::Types<TileOperand<64, false>, TileOperand<64, true>, TileOperand<32, true>>;
TYPED_TEST_SUITE(Operands, AllOperands);

TYPED_TEST(Operands, LieWhereCutlassPutsThemAndTheModelsLookThere) {
  constexpr uint32_t kAddress = 5 * 1024;
  for (int outer = 0; outer < this->kWidth; ++outer) {
    for (int depth = 0; depth < kChunk; ++depth) {
      const int row = this->kMnMajor ? depth : outer;
      const int column = this->kMnMajor ? outer : depth;
      const uint32_t theirs = this->TheirOffset(outer, depth);
      ASSERT_EQ(TileOf<TypeParam::kOuterSize>::IndexOf(row, column) * 16 + column % 8 * 2, theirs);
      const uint64_t descriptor = Sm100Descriptor(TypeParam{kAddress}, depth / kStep);
      const auto decoded =
          model::SharedOperand::Decode(descriptor, model::SwizzleOf(descriptor), this->kMnMajor);
      ASSERT_EQ(decoded.AddressOf(outer, depth % kStep), kAddress + theirs);
    }
  }
}

TYPED_TEST(Operands, HaveCutlassDescriptors) {
  constexpr bool kIsMn = TypeParam::kMnMajor;
  const auto step =
      cute::local_tile(this->Tensor(), cute::Shape<Int<TypeParam::kOuterSize>, Int<kStep>>{},
                       cute::make_coord(0, 0));
  // On a host CUTLASS takes every address for 0, and says so.
  testing::internal::CaptureStdout();
  const uint64_t hopper =
      cute::GMMA::make_gmma_desc < kIsMn ? cute::GMMA::Major::MN : cute::GMMA::Major::K > (step);
  const uint64_t blackwell =
      cute::UMMA::make_umma_desc < kIsMn ? cute::UMMA::Major::MN : cute::UMMA::Major::K > (step);
  testing::internal::GetCapturedStdout();
  EXPECT_EQ(TypeParam{0}.Descriptor(0), hopper);
  EXPECT_EQ(Sm100Descriptor(TypeParam{0}, 0), blackwell);
}

TYPED_TEST(Operands, HaveCutlassInstructionsWhichTheModelReads) {
  namespace umma = cute::UMMA;
  constexpr auto kMajor = TypeParam::kMnMajor ? umma::Major::MN : umma::Major::K;
  const auto theirs = [&]<typename Element>(Element) {
    return umma::make_instr_desc<Element, Element, float, 64, TypeParam::kOuterSize, umma::Major::K,
                                 kMajor>()
        .desc_;
  };
  EXPECT_EQ((Sm100Instruction<Half, TypeParam>()), theirs(cute::half_t()));
  EXPECT_EQ((Sm100Instruction<BFloat16, TypeParam>()), theirs(cute::bfloat16_t()));

  const model::Instruction read{theirs(cute::bfloat16_t())};
  EXPECT_TRUE(read.IsKnown());
  EXPECT_FALSE(read.is_half() || read.transposes_a());
  EXPECT_EQ(read.transposes_b(), TypeParam::kMnMajor);
  EXPECT_EQ(read.n(), TypeParam::kOuterSize);
}

TEST(Fragments, LieAsWgmmaAccumulatorsAndLeftOperands) {
  cpu::RunGrid(1, kGroupThreads, 0, [] {
    for (int element = 0; element < 32; ++element) {
      const int place = RowOf(element / 2) + 64 * (ColumnOf(element / 2) + element % 2);
      EXPECT_EQ(place, cute::GMMA::CLayout_64x64{}(ptx::Thread(), element));
      EXPECT_EQ(place,
                cute::GMMA::ALayout_64x16{}(ptx::Thread(), element % 8) + element / 8 * 1024);
    }
  });
}

template <typename Instruction>
void ExpectRegistersAsIn(model::Cell (*cell_of)(int, int)) {
  using Traits = cute::Copy_Traits<Instruction>;
  for (int thread = 0; thread < kWarpThreads; ++thread) {
    for (int index = 0; index < 16; ++index) {
      const int bit = typename Traits::ValID{}(typename Traits::SrcLayout{}(thread, index * 32));
      const model::Cell ours = cell_of(thread, index);
      EXPECT_EQ(ours.lane << 16 | ours.column, bit / 32);
    }
  }
}

TEST(TensorMemory, MeetsRegistersAsInCutlass) {
  ExpectRegistersAsIn<cute::SM100_TMEM_STORE_16dp256b4x>(model::In16x256b);
  ExpectRegistersAsIn<cute::SM100_TMEM_STORE_16dp128b8x>(model::In16x128b);
}

TEST(TensorMemory, HoldsSixtyFourRowsAsInCutlass) {
  using Mma =
      cute::MMA_Traits<cute::SM100_MMA_F16BF16_TS<Theirs, Theirs, float, 64, 64,
                                                  cute::UMMA::Major::K, cute::UMMA::Major::K>>;
  using cute::Shape;
  const auto d = Mma::FrgTypeC::make(Shape<Shape<Int<64>, Int<64>>, Int<1>, Int<1>>{}).layout();
  const auto a = Mma::FrgTypeA::make(Shape<Shape<Int<64>, Int<16>>, Int<1>, Int<4>>{}).layout();
  for (int row = 0; row < kChunk; ++row) {
    for (int column = 0; column < kChunk; ++column) {
      const int lane = model::LaneOfRow(row) << 16;
      ASSERT_EQ(d(cute::make_coord(row, column), 0, 0), lane + column);
      // In elements, of which a column has two.
      ASSERT_EQ(a(cute::make_coord(row, column % 16), 0, column / 16), 2 * lane + column);
    }
  }
}

}  // namespace
}  // namespace assay::gdn
