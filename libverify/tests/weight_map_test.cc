#include "fixture.h"

#include "weight_map.h"

namespace assay::verify {
namespace {

Weight Parameter(const std::string& name, const Tensor& value) {
  return {name, Weight::Role::kParameter, value};
}

std::vector<std::string> NamesFor(const std::vector<Weight>& reference,
                                  const std::vector<Weight>& candidate) {
  std::vector<std::string> names;
  for (const Weight& weight : WeightMap(reference, candidate).ForCandidate(reference))
    names.push_back(weight.name);
  return names;
}

TEST(WeightMap, MatchesByNameWhereValuesDiffer) {
  EXPECT_THAT(NamesFor({Parameter("a", at::randn({4})), Parameter("b", at::randn({4}))},
                       {Parameter("b", at::randn({4})), Parameter("a", at::randn({4}))}),
              testing::ElementsAre("a", "b"));
}

TEST(WeightMap, KnowsRenamedWeightsByTheirValues) {
  const Tensor first = at::randn({4});
  const Tensor ones = at::empty({4}).fill_(1);
  EXPECT_THAT(
      NamesFor({Parameter("a", first), Parameter("weight", ones), Parameter("bias", ones * 0)},
               {Parameter("beta", ones * 0), Parameter("gamma", ones),
                Parameter("x", first.view({4, 1}))}),
      testing::ElementsAre("x", "gamma", "beta"));
}

TEST(WeightMap, KeepsATransposedWeightTransposed) {
  const std::vector<Weight> reference{Parameter("w", at::randn({3, 3}))};
  const Tensor transposed = reference[0].value.t().contiguous();
  EXPECT_TRUE(WeightMap(reference, {Parameter("w", transposed)})
                  .ForCandidate(reference)
                  .at(0)
                  .value.equal(transposed));
}

TEST(WeightMap, DoubtsAMatchByOrderAndLeavesItUnchanged) {
  const WeightMap map({Parameter("a", at::randn({4})), Parameter("b", at::randn({4}))},
                      {Parameter("x", at::randn({4})), Parameter("y", at::randn({4}))});
  EXPECT_THAT(map.doubt(), HasSubstr("by order"));
  EXPECT_FALSE(map.MayChange("a"));
}

TEST(WeightMap, ChangesADroppedParameterButNotAnInlinedBuffer) {
  const Tensor zeros = at::empty({4}).zero_();
  const WeightMap map({Parameter("bias", zeros), {"scale", Weight::Role::kBuffer, zeros + 0.5}},
                      {{"counter", Weight::Role::kBuffer, at::randn({})}});
  EXPECT_TRUE(map.MayChange("bias"));
  EXPECT_FALSE(map.MayChange("scale"));
}

TEST(WeightMap, DoubtsAMissingWeightOnlyIfTheCandidateHoldsOthers) {
  const std::vector<Weight> reference{Parameter("w", at::randn({4, 2}))};
  const WeightMap packed(reference, {Parameter("packed", at::randn({9}))});
  EXPECT_THAT(packed.doubt(), HasSubstr("no counterpart of the weight w"));
  EXPECT_FALSE(packed.MayChange("w"));
  EXPECT_EQ(WeightMap(reference, {}).doubt(), "");
  EXPECT_TRUE(WeightMap(reference, {}).MayChange("w"));
}

}  // namespace
}  // namespace assay::verify
