#include "fixture.h"

#include "compare/weight_map.h"

namespace assay::verify {
namespace {

Weight Parameter(const std::string& name, const Tensor& value) {
  return {name, Weight::Role::kParameter, value};
}

WeightMap MapOf(const std::vector<Weight>& reference, const std::vector<Weight>& candidate,
                bool constants = false) {
  return {reference, candidate, [constants](const std::string&) { return constants; }};
}

std::vector<std::string> NamesFor(const std::vector<Weight>& reference,
                                  const std::vector<Weight>& candidate) {
  std::vector<std::string> names;
  for (const Weight& weight : MapOf(reference, candidate).ForCandidate(reference))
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
  EXPECT_TRUE(MapOf(reference, {Parameter("w", transposed)})
                  .ForCandidate(reference)
                  .at(0)
                  .value.equal(transposed));
}

TEST(WeightMap, DoubtsAMatchByOrderAndLeavesItUnchanged) {
  const WeightMap map = MapOf({Parameter("a", at::randn({4})), Parameter("b", at::randn({4}))},
                              {Parameter("x", at::randn({4})), Parameter("y", at::randn({4}))});
  EXPECT_THAT(map.doubt(), HasSubstr("by order"));
  EXPECT_FALSE(map.MayChange("a"));
}

TEST(WeightMap, ChangesADroppedParameterButNotAnInlinedBuffer) {
  const Tensor zeros = at::empty({4}).zero_();
  const WeightMap map =
      MapOf({Parameter("bias", zeros), {"scale", Weight::Role::kBuffer, zeros + 0.5}},
            {{"counter", Weight::Role::kBuffer, at::randn({})}});
  EXPECT_TRUE(map.MayChange("bias"));
  EXPECT_FALSE(map.MayChange("scale"));
}

TEST(WeightMap, DoubtsAMissingWeightOnlyIfTheCandidateHoldsOthers) {
  const std::vector<Weight> reference{Parameter("w", at::randn({4, 2}))};
  const WeightMap packed = MapOf(reference, {Parameter("packed", at::randn({9}))});
  EXPECT_THAT(packed.doubt(), HasSubstr("no counterpart of the weight w"));
  EXPECT_FALSE(packed.MayChange("w"));
  EXPECT_EQ(MapOf(reference, {}).doubt(), "");
  EXPECT_TRUE(MapOf(reference, {}).MayChange("w"));
}

Program WithTable(const std::string& name, const std::function<Tensor()>& table,
                  const Function& function) {
  return {function, [=](const Setup&) {
            return std::vector<Weight>{{name, Weight::Role::kBuffer, table()}};
          }};
}

Tensor Ramp() { return at::empty({8}).fill_(1).cumsum(0); }
Tensors Quotient(const Tensors& in) { return {in[0] / in[1]}; }
Tensors Scaled(const Tensors& in) { return {in[0] * in[1]}; }

TEST(WeightMap, LeavesAConstantOfTheCandidatesOwnAsItIs) {
  const Problem dividing{WithTable("spread", Ramp, Quotient), Normal({4, 8})};
  for (const char* name : {"spread", "inverse"}) {
    const auto inverse = [] { return Ramp().reciprocal(); };
    EXPECT_TRUE(Passed(RunGate("CMP-01", dividing, WithTable(name, inverse, Scaled))));
    EXPECT_TRUE(
        FailedWith(RunGate("CMP-01", dividing, WithTable(name, inverse, Quotient)), Kind::kValue));
  }
}

TEST(WeightMap, CopiesABufferThatIsRandomOrDiffersOnlyByRounding) {
  const Problem random{WithTable(
                           "noise", [] { return at::randn({8}); }, Scaled),
                       Normal({4, 8})};
  EXPECT_TRUE(Passed(RunGate("CMP-01", random,
                             WithTable(
                                 "noise", [] { return at::rand({8}); }, Scaled))));
  const WeightMap rounded =
      MapOf({{"table", Weight::Role::kBuffer, Ramp()}},
            {{"table", Weight::Role::kBuffer, Ramp() + 1e-6}}, /*constants=*/true);
  EXPECT_TRUE(rounded.HasTwin("table"));
}

TEST(WeightMap, ChangesEqualWeightsThatOnlyOrderTellsApartAllAlike) {
  const auto gains = [](const std::string& first, const std::string& second,
                        const Function& function) {
    return Program{function, [=](const verify::Setup&) {
                     return std::vector{Parameter(first, at::empty({8}).fill_(1)),
                                        Parameter(second, at::empty({8}).fill_(1))};
                   }};
  };
  const Problem problem{
      gains("a", "b", [](const Tensors& in) { return Tensors{in[0] * in[1] + in[2]}; }),
      Normal({4, 8})};
  const Program swapped =
      gains("x", "y", [](const Tensors& in) { return Tensors{in[0] * in[2] + in[1]}; });
  const Program ignoring = gains("x", "y", [](const Tensors& in) { return Tensors{in[0] + 1}; });
  EXPECT_TRUE(Passed(RunGate("CMP-01", problem, swapped)));
  EXPECT_TRUE(FailedWith(RunGate("CMP-01", problem, ignoring), Kind::kValue));
}

}  // namespace
}  // namespace assay::verify
