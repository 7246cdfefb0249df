#include "fixture.h"

#include <ATen/ops/empty_like.h>
#include <torch/csrc/autograd/custom_function.h>

namespace assay::verify {
namespace {

using torch::autograd::AutogradContext;

enum class Slip : int64_t {
  kNone,
  kOverItsGradient,
  kOverItsInput,
  kOverWhatItSaved,
  kLeavesARowUnwritten,
  kDropsLateRows
};

struct SlippingSquare : torch::autograd::Function<SlippingSquare> {
  // NOLINTBEGIN(readability-identifier-naming): autograd's names.
  static Tensor forward(AutogradContext* context, const Tensor& x, int64_t slip) {
    context->saved_data["slip"] = slip;
    context->save_for_backward({x, x * 2});
    return x * x;
  }
  static Tensors backward(AutogradContext* context, const Tensors& upstream) {
    const auto slip = static_cast<Slip>(context->saved_data["slip"].toInt());
    const Tensors saved = context->get_saved_variables();
    const Tensor gradient = upstream[0] * saved[1];
    // Through `variable_data`, autograd is no more told than by a kernel.
    if (slip == Slip::kOverItsGradient) upstream[0].variable_data().copy_(gradient);
    if (slip == Slip::kOverItsInput) saved[0].variable_data().copy_(gradient);
    if (slip == Slip::kOverWhatItSaved) saved[1].variable_data().copy_(gradient);
    if (slip == Slip::kDropsLateRows) gradient.slice(0, 64).zero_();
    if (slip != Slip::kLeavesARowUnwritten) return {gradient, Tensor()};
    const Tensor partly = at::empty_like(gradient);
    partly.slice(0, 1).copy_(gradient.slice(0, 1));
    return {partly, Tensor()};
  }
  // NOLINTEND(readability-identifier-naming)
};

Check SquareWith(Slip slip, const char* id) {
  return RunGate(
      id, {Unary([](const Tensor& x) { return x * x; }), Normal({8, 16})},
      Unary([=](const Tensor& x) { return SlippingSquare::apply(x, static_cast<int64_t>(slip)); }));
}

TEST(Backward, MustLeaveAloneWhatItIsGivenAndWhatItSaved) {
  EXPECT_THAT(SquareWith(Slip::kOverItsGradient, "MEM-03").message,
              HasSubstr("writes over the incoming gradient"));
  EXPECT_THAT(SquareWith(Slip::kOverItsInput, "MEM-03").message, HasSubstr("writes over input 0"));
  EXPECT_THAT(SquareWith(Slip::kOverWhatItSaved, "MEM-03").message, HasSubstr("second backward"));
}

TEST(Backward, MustWriteAllOfItsGradientAtLargerSizesToo) {
  EXPECT_TRUE(FailedWith(SquareWith(Slip::kLeavesARowUnwritten, "MEM-02"), Kind::kUninitialized));
  EXPECT_TRUE(FailedOn(SquareWith(Slip::kDropsLateRows, "CMP-02"), "size-8-to-131"));
}

TEST(Backward, GetsTheConstructorsOtherNumbers) {
  const auto built_with = [](const Function& function) {
    return Program{function, [](const verify::Setup& setup) {
                     return std::vector<Weight>{{"factor", Weight::Role::kAttribute,
                                                 at::empty({}).fill_(FirstNumber(setup))}};
                   }};
  };
  const Problem problem{
      built_with([](const Tensors& in) { return Tensors{in[0] * in[0] * in[1]}; }), Normal({8, 16}),
      "[2.0]"};
  const auto with_gradient_times = [&](std::optional<double> fixed) {
    return built_with([=](const Tensors& in) {
      const Tensor square = SlippingSquare::apply(in[0], int64_t{0});
      return Tensors{square.detach() * in[1] +
                     (square - square.detach()) * fixed.value_or(in[1].item<double>())};
    });
  };
  EXPECT_TRUE(FailedOn(RunGate("CMP-02", problem, with_gradient_times(2)), "built-with"));
  EXPECT_TRUE(Passed(RunGate("CMP-02", problem, with_gradient_times(std::nullopt))));
}

TEST(Backward, PassesWithoutASlip) {
  for (const char* id : {"CMP-02", "MEM-01", "MEM-02", "MEM-03"})
    EXPECT_TRUE(Passed(SquareWith(Slip::kNone, id)));
}

}  // namespace
}  // namespace assay::verify
