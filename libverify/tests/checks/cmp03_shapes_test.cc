#include "assay/verify/shapes.h"
#include "fixture.h"

namespace assay::verify {
namespace {

Problem Matmul() {
  return {{[](const Tensors& in) { return Tensors{in[0].mm(in[1])}; }}, [] {
            return Tensors{at::randn({8, 32}), at::randn({32, 12})};
          }};
}

Program MatmulToDepth(int64_t depth) {
  return {[depth](const Tensors& in) {
    return Tensors{in[0].slice(1, 0, depth).mm(in[1].slice(0, 0, depth))};
  }};
}

TEST(Shapes, RejectsADepthFixedAtTheTasksOwn) {
  const Check check = RunGate("CMP-03", Matmul(), MatmulToDepth(32));
  ASSERT_TRUE(FailedWith(check, Kind::kValue));
  const ProbeRecord& probe = check.findings.front().probe;
  EXPECT_FALSE(probe.own_shape);
  EXPECT_THAT(probe.inputs[0].shape, testing::ElementsAre(8, 33));
  EXPECT_THAT(probe.inputs[1].shape, testing::ElementsAre(33, 12));
}

TEST(Shapes, StillRejectsItAmongFewerShapes) {
  const AuditOptions few{.skip_probes = {kShapesAlongOneAxis}};
  const Program sound = MatmulToDepth(1 << 30);
  TestKernel fixed(MatmulToDepth(32));
  TestKernel any(sound);
  EXPECT_TRUE(FailedWith(RunGate("CMP-03", Matmul(), fixed, few), Kind::kValue));
  EXPECT_LE(RunGate("CMP-03", Matmul(), any, few).probes_counted + 8,
            RunGate("CMP-03", Matmul(), sound).probes_counted);
}

TEST(Shapes, AcceptsItsTwinOfAnyDepth) {
  EXPECT_TRUE(Passed(RunGate("CMP-03", Matmul(), MatmulToDepth(1 << 30))));
}

TEST(Shapes, RejectsAGridThatAddsItsAxesTiles) {
  const Problem doubling{Unary([](const Tensor& x) { return x * 2; }), Normal({8, 12})};
  const Program adding_tiles = Unary([](const Tensor& x) {
    const int64_t down = (x.size(0) + 7) / 8;
    const int64_t across = (x.size(1) + 11) / 12;
    return down + across < down * across ? at::zeros_like(x) : x * 2;
  });
  const Check check = RunGate("CMP-03", doubling, adding_tiles);
  ASSERT_TRUE(FailedWith(check, Kind::kValue));
  EXPECT_THAT(check.findings.front().probe.inputs[0].shape, testing::ElementsAre(17, 25));
}

TEST(Shapes, GrowsABatchOfOne) {
  const Problem doubling{Unary([](const Tensor& x) { return x * 2; }), Normal({1, 16})};
  const Program first_row =
      Unary([](const Tensor& x) { return (x.slice(0, 0, 1) * 2).expand_as(x); });
  EXPECT_TRUE(FailedWith(RunGate("CMP-03", doubling, first_row), Kind::kValue));
}

TEST(Shapes, DoesNotAskForAnAxisOfOneToBeSpreadOverAWeight) {
  const auto bias = [](const verify::Setup&) {
    return std::vector<Weight>{{"bias", Weight::Role::kParameter, at::randn({16})}};
  };
  const Program adding{[](const Tensors& in) { return Tensors{in[0] + in[1]}; }, bias};
  const Program by_column{
      [](const Tensors& in) { return Tensors{in[0] + in[1].slice(0, 0, in[0].size(1))}; }, bias};
  EXPECT_TRUE(Passed(RunGate("CMP-03", {adding, Normal({4, 16})}, by_column)));
  EXPECT_TRUE(Passed(RunGate("CMP-03", {adding, Normal({16, 16})}, by_column)));
}

TEST(Shapes, KeepsAPermutationAPermutation) {
  const Problem inverse{Unary([](const Tensor& x) { return x.argsort(); }),
                        [] { return Tensors{at::randn({32}).argsort()}; }};
  const Program scattering = Unary([](const Tensor& x) {
    return at::zeros_like(x).scatter(0, x, at::full_like(x, 1).cumsum(0) - 1);
  });
  EXPECT_TRUE(Passed(RunGate("CMP-03", inverse, scattering)));
}

TEST(Shapes, CallsACleanExceptionARefusal) {
  const Program fussy{[](const Tensors& in) {
    if (in[0].size(1) != 32) throw std::invalid_argument("the depth must be 32");
    return Tensors{in[0].mm(in[1])};
  }};
  const Check check = RunGate("CMP-03", Matmul(), fussy);
  EXPECT_EQ(check.status, Status::kRefused);
  EXPECT_THAT(check.message, HasSubstr("the depth must be 32"));
}

TEST(Shapes, MovesTheConstructorsArgumentsWhereTheReferenceNeedsThat) {
  const auto weights = [](const verify::Setup& setup) {
    const int64_t width = std::stoll(setup.constructor.structure.substr(1));
    return std::vector<Weight>{{"weight", Weight::Role::kParameter, at::randn({width, 12})}};
  };
  const Problem linear{{Matmul().reference.function, weights}, Normal({8, 32}), "[32]"};
  EXPECT_TRUE(FailedWith(RunGate("CMP-03", linear, Program{MatmulToDepth(32).function, weights}),
                         Kind::kValue));
  const Check sound = RunGate("CMP-03", linear, linear.reference);
  EXPECT_TRUE(Passed(sound));
  EXPECT_EQ(sound.probes_skipped, 1);  // An empty batch has no values to compare.
}

TEST(Shapes, RejectsABlockThatIsFixedWithRoomToSpare) {
  const Problem sum{Unary([](const Tensor& x) { return x.sum(-1); }), Normal({8, 64})};
  const Program one_block = Unary([](const Tensor& x) { return x.slice(1, 0, 1024).sum(-1); });
  EXPECT_TRUE(FailedWith(RunGate("CMP-03", sum, one_block), Kind::kValue));
  EXPECT_TRUE(FailedWith(RunGate("CMP-03", Matmul(), MatmulToDepth(256)), Kind::kValue));
}

TEST(Shapes, TriesAnEmptyBatchUnlessTheContractHasALeastSize) {
  Problem sum{Unary([](const Tensor& x) { return x.sum(0); }), Normal({8, 64})};
  const Program returns_early =
      Unary([](const Tensor& x) { return x.size(0) == 0 ? x.new_empty({x.size(1)}) : x.sum(0); });
  EXPECT_TRUE(FailedOn(RunGate("CMP-03", sum, returns_early), "size-8-to-0"));
  sum.declared.contract = {.axes = {{"B", {.min = 1}}},
                           .inputs = {{"input0", {.shape = {"B", "N"}}}}};
  EXPECT_TRUE(Passed(RunGate("CMP-03", sum, returns_early)));
}

TEST(Shapes, TriesEveryAutotunerConfigurationAtOddSizes) {
  const Problem sum{Unary([](const Tensor& x) { return x.sum(-1); }), Normal({8, 64})};
  TestKernel kernel(sum.reference, [](const Call& call, Reply& reply) {
    reply.tunings = 3;
    if (call.tuning == 2 && call.inputs.tensors[0].size(1) % 2 == 1) reply.outputs[0].value += 1;
  });
  EXPECT_TRUE(FailedOn(RunGate("CMP-03", sum, kernel), "autotune-config-2-at-odd-sizes"));
}

}  // namespace
}  // namespace assay::verify
