#include "fixture.h"

namespace assay::verify {
namespace {

Problem Tripling() {
  return {Unary([](const Tensor& x) { return x * 3; }), Normal({4, 6, 8})};
}

// What a kernel that takes its input for contiguous reads, or zeros where that is too little.
Tensor AsIfContiguous(const Tensor& x) {
  const Tensor span = StorageSpan(x);
  return span.numel() < x.numel() ? at::zeros_like(x) : span.slice(0, 0, x.numel()).view(x.sizes());
}

std::vector<std::string> FailedLayouts(const Check& check) {
  std::vector<std::string> names;
  for (const Finding& finding : check.findings) {
    EXPECT_FALSE(finding.probe.own_layout);
    names.push_back(finding.probe.name.substr(check.id.size() + 1));
  }
  return names;
}

TEST(Layouts, RejectsAKernelThatIgnoresStrides) {
  const Check check =
      RunGate("LAY-01", Tripling(), Unary([](const Tensor& x) { return AsIfContiguous(x) * 3; }));
  ASSERT_TRUE(FailedWith(check, Kind::kLayout));
  EXPECT_THAT(FailedLayouts(check),
              testing::ElementsAre("transposed", "axes-reordered", "every-other-element",
                                   "padded-rows", "expanded"));
  EXPECT_THAT(check.findings.front().probe.inputs.at(0).strides, testing::ElementsAre(48, 1, 6));
}

TEST(Layouts, AcceptsItsTwinThatMakesACopy) {
  EXPECT_TRUE(Passed(RunGate("LAY-01", Tripling(), Unary([](const Tensor& x) {
                               return AsIfContiguous(x.contiguous()) * 3;
                             }))));
}

TEST(Layouts, DoesNotBlameTheLayoutForNanInPlaceOfOtherGarbage) {
  const Program garbage =
      Unary([](const Tensor& x) { return x * (x.is_contiguous() ? 100 : NAN); });
  EXPECT_THAT(RunGate("LAY-01", Tripling(), garbage).findings, testing::IsEmpty());
}

TEST(Layouts, RejectsAKernelThatIgnoresTheOffset) {
  const Program from_the_start =
      Unary([](const Tensor& x) { return x.as_strided(x.sizes(), x.strides(), 0) * 3; });
  EXPECT_THAT(FailedLayouts(RunGate("LAY-01", Tripling(), from_the_start)),
              testing::ElementsAre("unaligned"));
}

TEST(Layouts, RejectsOneInputsStridesTakenForBoth) {
  const Problem sum{{[](const Tensors& in) { return Tensors{in[0] + in[1]}; }}, [] {
                      return Tensors{at::randn({4, 6}), at::randn({4, 6})};
                    }};
  const Program shared{[](const Tensors& in) {
    return Tensors{in[0] + in[1].as_strided(in[0].sizes(), in[0].strides())};
  }};
  EXPECT_THAT(
      FailedLayouts(RunGate("LAY-01", sum, shared)),
      testing::ElementsAre("transposed-input-0", "transposed-input-1", "padded-rows-input-0",
                           "padded-rows-input-1", "expanded-input-0", "expanded-input-1"));
}

TEST(Layouts, CountsALoudRefusalAsOne) {
  const Program fussy = Unary([](const Tensor& x) {
    TORCH_CHECK(x.is_contiguous());
    return x * 3;
  });
  EXPECT_EQ(RunGate("LAY-01", Tripling(), fussy).status, Status::kRefused);
}

TEST(Layouts, SetsAsideThoseThatChangeTheReferencesAnswer) {
  const Program raw = Unary([](const Tensor& x) { return AsIfContiguous(x) * 3; });
  const Check check = RunGate("LAY-01", {raw, Normal({4, 6, 8})}, Tripling().reference);
  EXPECT_TRUE(Passed(check));
  EXPECT_EQ(check.probes_skipped, 5);
}

TEST(Layouts, DoesNotBlameALayoutForErrorsThatVaryByChance) {
  int calls = 0;
  const Program erratic =
      Unary([&](const Tensor& x) { return x * 3 + ++calls * (x.is_contiguous() ? 1 : 1e6); });
  EXPECT_NE(RunGate("LAY-01", Tripling(), erratic).status, Status::kFail);
}

TEST(Layouts, LeavesValuesThatAreAlwaysWrongToTheGates) {
  EXPECT_TRUE(
      Passed(RunGate("LAY-01", Tripling(), Unary([](const Tensor& x) { return x * 3.01; }))));
}

}  // namespace
}  // namespace assay::verify
