#include "fixture.h"

#include "contract/integer_inputs.h"

namespace assay::verify {
namespace {

Tensor Ascending(const Tensor& values) { return std::get<0>(values.sort()); }

// Runs `property` on `draw`s for an axis of 64, refitted to several lengths and new sizes.
void ForEachRefit(const std::function<Tensor(Randomness&)>& draw,
                  const std::function<bool(const Tensor&, int64_t size)>& property) {
  int fitted = 0;
  for (uint64_t seed = 0; seed < 200; ++seed) {
    Randomness random(seed, at::kCPU);
    const Tensor own = draw(random);
    const int64_t size = 1 + random.Indices({}, 130).item<int64_t>();
    const int64_t length = 2 + random.Indices({}, 12).item<int64_t>();
    const Tensor taken =
        seed % 2 == 0 ? own : own.index_select(0, random.Indices({length}, own.numel()));
    const std::optional<Tensor> refitted = Refitted(own, taken, {{64, size}}, random);
    if (!refitted) continue;
    ++fitted;
    EXPECT_EQ(refitted->sizes(), taken.sizes());
    EXPECT_EQ(refitted->scalar_type(), own.scalar_type());
    EXPECT_TRUE(property(*refitted, size)) << "seed " << seed << ", size " << size << "\n"
                                           << *refitted;
  }
  EXPECT_GT(fitted, 100);
}

TEST(IntegerInputs, DistinctIndicesStayDistinctAndInside) {
  ForEachRefit([](Randomness& random) { return random.Normal({64}).argsort().slice(0, 0, 9); },
               [](const Tensor& indices, int64_t size) {
                 return !Any(Ascending(indices).diff() == 0) &&
                        !Any((indices < 0) | (indices >= size));
               });
}

TEST(IntegerInputs, LengthsStayBetweenOneAndTheSize) {
  ForEachRefit(
      [](Randomness& random) {
        Tensor lengths = (random.Indices({9}, 64) + 1).to(at::kInt);
        lengths.slice(0, 3, 5).fill_(64);
        return lengths;
      },
      [](const Tensor& lengths, int64_t size) { return !Any((lengths < 1) | (lengths > size)); });
}

TEST(IntegerInputs, OffsetsStillRunFromZeroToTheSize) {
  ForEachRefit(
      [](Randomness& random) {
        Tensor offsets = Ascending(random.Indices({6}, 64));
        offsets[0].fill_(0);
        offsets[-1].fill_(64);
        return offsets;
      },
      [](const Tensor& offsets, int64_t size) {
        return !Any(offsets.diff() < 0) && offsets[0].item<int64_t>() == 0 &&
               offsets[-1].item<int64_t>() == size;
      });
}

}  // namespace
}  // namespace assay::verify
