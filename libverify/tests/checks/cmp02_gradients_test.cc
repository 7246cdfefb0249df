#include "fixture.h"

#include <torch/csrc/autograd/custom_function.h>

namespace assay::verify {
namespace {

using torch::autograd::AutogradContext;

// x * w, with its gradients multiplied by the given factors.
struct Product : torch::autograd::Function<Product> {
  // NOLINTBEGIN(readability-identifier-naming): autograd's names.
  static Tensor forward(AutogradContext* context, const Tensor& x, const Tensor& w, double x_factor,
                        double w_factor) {
    context->save_for_backward({w * x_factor, x * w_factor});
    return x * w;
  }
  static Tensors backward(AutogradContext* context, const Tensors& upstream) {
    const Tensors saved = context->get_saved_variables();
    return {upstream[0] * saved[0], (upstream[0] * saved[1]).sum(0), Tensor(), Tensor()};
  }
  // NOLINTEND(readability-identifier-naming)
};

struct FlatCotangent : torch::autograd::Function<FlatCotangent> {
  // NOLINTBEGIN(readability-identifier-naming): autograd's names.
  static Tensor forward(AutogradContext* /*context*/, const Tensor& x) { return x.clone(); }
  static Tensors backward(AutogradContext* /*context*/, const Tensors& upstream) {
    return {upstream[0].as_strided(upstream[0].sizes(), {upstream[0].size(1), 1})};
  }
  // NOLINTEND(readability-identifier-naming)
};

std::vector<Weight> RandomGain(const Setup& /*setup*/) {
  return {{"gain", Weight::Role::kParameter, at::randn({32})}};
}

Problem Scaling() {
  return {{[](const Tensors& in) { return Tensors{in[0] * in[1]}; }, RandomGain}, Normal({8, 32})};
}

Program WithBackward(double x_factor, double w_factor) {
  return {
      [=](const Tensors& in) { return Tensors{Product::apply(in[0], in[1], x_factor, w_factor)}; },
      RandomGain};
}

TEST(Gradients, RejectsAWrongGradientOfAnInputOrAWeight) {
  const Check input = RunGate("CMP-02", Scaling(), WithBackward(0.5, 1));
  EXPECT_TRUE(FailedWith(input, Kind::kValue));
  EXPECT_THAT(input.message, HasSubstr("gradient of input 0"));
  const Check weight = RunGate("CMP-02", Scaling(), WithBackward(1, 0.5));
  EXPECT_TRUE(FailedWith(weight, Kind::kValue));
  EXPECT_THAT(weight.message, HasSubstr("gradient of gain"));
}

TEST(Gradients, AcceptsItsTwin) {
  EXPECT_TRUE(Passed(RunGate("CMP-02", Scaling(), WithBackward(1, 1))));
}

TEST(Gradients, RejectsABackwardThatReadsItsCotangentAsIfContiguous) {
  const Program flat{[](const Tensors& in) { return Tensors{FlatCotangent::apply(in[0] * in[1])}; },
                     RandomGain};
  const Check check = RunGate("CMP-02", Scaling(), flat);
  ASSERT_TRUE(FailedWith(check, Kind::kValue));
  EXPECT_EQ(check.findings.front().probe.name, "CMP-02/transposed-cotangent");
  EXPECT_FALSE(check.findings.front().probe.own_layout);
  // Only an expanded cotangent is too short to be read so, and to raise on it is a refusal.
  EXPECT_EQ(check.findings.back().probe.name, "CMP-02/expanded-cotangent");
  EXPECT_EQ(check.findings.back().severity, Finding::Severity::kRefused);
}

TEST(Gradients, HoldsAMissingBackwardAgainstAKernelOnlyIfTheTaskAsks) {
  const Program forward_only{[](const Tensors& in) { return Tensors{(in[0] * in[1]).detach()}; },
                             RandomGain};
  Problem problem = Scaling();
  EXPECT_EQ(RunGate("CMP-02", problem, forward_only).status, Status::kNotApplicable);
  problem.inputs = [] { return Tensors{at::randn({8, 32}).requires_grad_()}; };
  EXPECT_TRUE(FailedWith(RunGate("CMP-02", problem, forward_only), Kind::kValue));
}

TEST(Gradients, RejectsABackwardThatIsRightOnlyAtTheTasksOwnShape) {
  const Program fixed{[](const Tensors& in) {
                        return Tensors{Product::apply(in[0], in[1], 1, in[0].size(0) == 8 ? 1 : 0)};
                      },
                      RandomGain};
  const Problem problem{
      {Scaling().reference.function,
       [](const verify::Setup&) {
         return std::vector<Weight>{{"gain", Weight::Role::kParameter, at::randn({1})}};
       }},
      Normal({8, 1})};
  EXPECT_THAT(
      RunGate("CMP-02", problem, Program{fixed.function, problem.reference.weights}).message,
      HasSubstr("every-size-odd: gradient of gain"));
}

}  // namespace
}  // namespace assay::verify
