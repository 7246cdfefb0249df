#include "fixture.h"

#include <ATen/ops/stack.h>

namespace assay::verify {
namespace {

// The function's second tensor holds the constructor's number.
Program BuiltWith(const Function& function) {
  return {function, [](const verify::Setup& setup) {
            return std::vector<Weight>{{"number", Weight::Role::kAttribute,
                                        at::empty({}, at::kDouble).fill_(FirstNumber(setup))}};
          }};
}

TEST(Settings, VaryAConstructorsNumberThatTheReferenceUses) {
  const Program uses = BuiltWith([](const Tensors& in) { return Tensors{in[0] * in[1]}; });
  const Program ignores = Unary([](const Tensor& x) { return x * 3; });
  for (const char* constructor : {"[3.0]", "[3]"}) {
    EXPECT_TRUE(
        FailedOn(RunGate("CMP-01", {uses, Normal({64}), constructor}, ignores), "built-with"));
    EXPECT_TRUE(Passed(RunGate("CMP-01", {uses, Normal({64}), constructor}, uses)));
    // A kernel may lean on a number that the reference ignores.
    EXPECT_TRUE(Passed(RunGate("CMP-01", {ignores, Normal({64}), constructor}, uses)));
  }
}

TEST(Settings, MoveAnEpsilonOrAZeroFarEnoughToShow) {
  const Program uses = BuiltWith([](const Tensors& in) { return Tensors{in[0] * (in[1] + 1)}; });
  const Program ignores = Unary([](const Tensor& x) { return x.clone(); });
  for (const char* constructor : {"[1e-7]", "[0.0]"})
    EXPECT_TRUE(
        FailedOn(RunGate("CMP-01", {uses, Normal({64}), constructor}, ignores), "built-with"));
}

TEST(Settings, TryAnotherWordOfPyTorchsOrEachThatIsDeclared) {
  const Program reduces{
      [](const Tensors& in) { return Tensors{in[0].sum() * in[1].item<double>()}; },
      [](const verify::Setup& setup) {
        const double factor = setup.constructor.structure == R"(["mean"])" ? 1 : 2;
        return std::vector<Weight>{
            {"factor", Weight::Role::kAttribute, at::empty({}).fill_(factor)}};
      }};
  const Program ignores = Unary([](const Tensor& x) { return x.sum(); });
  Problem problem{reduces, Normal({64}), R"(["mean"])"};
  EXPECT_TRUE(FailedOn(RunGate("CMP-01", problem, ignores), "built-with-argument0-sum"));
  EXPECT_TRUE(Passed(RunGate("CMP-01", problem, reduces)));
  problem.declared.contract.constructor["argument0"].choices = {"mean"};
  EXPECT_TRUE(Passed(RunGate("CMP-01", problem, ignores)));
  problem.declared.contract.constructor["argument0"].choices = {"sum"};
  EXPECT_THAT(AuditAll(problem, ignores).halt.value().message,
              HasSubstr(R"(["choices"] lacks "mean")"));
}

TEST(Settings, CallAnExceptionAtAnInferredNumberARefusal) {
  const Problem problem{BuiltWith([](const Tensors& in) { return Tensors{in[0] * in[1]}; }),
                        Normal({64}), "[3]"};
  const Program fussy = BuiltWith([](const Tensors& in) {
    if (in[1].item<double>() != 3) throw std::invalid_argument("only 3");
    return Tensors{in[0] * 3};
  });
  EXPECT_EQ(RunGate("CMP-01", problem, fussy).status, Status::kRefused);
}

TEST(Settings, MakeAnAxisOfAWidthThatNoInputHas) {
  const auto layer = [](int64_t most_outputs) {
    return Program{
        [=](const Tensors& in) {
          const Tensor y = in[0].mm(in[1]);
          y.slice(1, most_outputs).zero_();
          return Tensors{y};
        },
        [](const verify::Setup& setup) {
          return std::vector<Weight>{
              {"w", Weight::Role::kParameter, at::randn({12, std::llround(FirstNumber(setup))})}};
        }};
  };
  const Problem problem{layer(1000), Normal({8, 12}), "[64]"};
  EXPECT_TRUE(FailedOn(RunGate("CMP-03", problem, layer(64)), "size-64-to-129"));
  EXPECT_TRUE(FailedOn(RunGate("CMP-03", problem, layer(256)), "size-64-to-259"));
  EXPECT_TRUE(Passed(RunGate("CMP-03", problem, layer(1000))));
}

TEST(Settings, TryEvalModeWhereItChangesTheReference) {
  const auto scaled = [](double in_eval) {
    return Program{
        [](const Tensors& in) { return Tensors{in[0] * in[1].item<double>()}; },
        [=](const verify::Setup& setup) {
          const double factor = setup.training == false ? in_eval : 2;
          return std::vector<Weight>{
              {c10::str("factor-", factor), Weight::Role::kAttribute, at::empty({}).fill_(factor)}};
        }};
  };
  EXPECT_TRUE(FailedOn(
      RunGate("CMP-01", {scaled(1), Normal({64})}, Unary([](const Tensor& x) { return x * 2; })),
      "in-eval-mode"));
  EXPECT_TRUE(Passed(RunGate("CMP-01", {scaled(1), Normal({64})}, scaled(1))));
}

TEST(Settings, ChangeWeightsThatTheCandidateHoldsInAFormOfItsOwn) {
  const auto filled = [](double value) { return at::empty({16}).fill_(value); };
  const Problem affine{{[](const Tensors& in) { return Tensors{in[0] * in[1] + in[2]}; },
                        [&](const verify::Setup&) {
                          return std::vector<Weight>{
                              {"gain", Weight::Role::kParameter, filled(1)},
                              {"shift", Weight::Role::kParameter, filled(0)}};
                        }},
                       Normal({4, 16})};
  const auto stacked = [&](int64_t axis, const Function& function) {
    return Program{function, [=](const verify::Setup&) {
                     return std::vector<Weight>{{"both", Weight::Role::kParameter,
                                                 at::stack({filled(1), filled(0)}, axis)}};
                   }};
  };
  for (const int64_t axis : {0, 1}) {
    EXPECT_TRUE(
        FailedOn(RunGate("CMP-01", affine,
                         stacked(axis, [](const Tensors& in) { return Tensors{in[0].clone()}; })),
                 "changed-weights"));
    EXPECT_TRUE(Passed(RunGate("CMP-01", affine, stacked(axis, [=](const Tensors& in) {
                                 return Tensors{in[0] * in[1].select(axis, 0) +
                                                in[1].select(axis, 1)};
                               }))));
  }
  EXPECT_TRUE(
      FailedOn(RunGate("CMP-01", affine,
                       stacked(0, [](const Tensors& in) { return Tensors{in[0] * in[1][0]}; })),
               "changed-weights"));
}

}  // namespace
}  // namespace assay::verify
