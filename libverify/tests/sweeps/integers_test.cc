#include "fixture.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/randperm.h>

namespace assay::verify {
namespace {

Problem Meaning(Problem problem, const plain::Argument& second_input) {
  problem.declared.read_meanings = [=](uint64_t) {
    return Contract{.inputs = {{"1", second_input}}};
  };
  return problem;
}

TEST(Integers, RepeatOnlyWhereTheTaskCanDrawRepeats) {
  const auto bins = [](const Tensors& in) { return in[0].new_zeros({4000}); };
  const Problem tally{
      {[&](const Tensors& in) { return Tensors{bins(in).index_add(0, in[1], in[0])}; }}, [] {
        return Tensors{at::randn({5}), at::randperm(4000).slice(0, 0, 5)};
      }};
  const Program stores{
      [&](const Tensors& in) { return Tensors{bins(in).index_copy(0, in[1], in[0])}; }};
  EXPECT_TRUE(Passed(RunGate("CMP-01", tally, stores)));
  const Problem repeating = Meaning(tally, {.range = {0, 3999}});
  EXPECT_TRUE(FailedOn(RunGate("CMP-01", repeating, stores), "all-least"));
  EXPECT_TRUE(Passed(RunGate("CMP-01", repeating, tally.reference)));
}

TEST(Integers, AreIgnoredWhereTheTaskSaysSo) {
  const auto mean_over = [](bool kept_only) {
    return Program{[=](const Tensors& in) {
      const Tensor kept = in[1] != -100;
      return Tensors{(in[0] * kept).sum() / (kept_only ? kept : at::full_like(kept, 1)).sum()};
    }};
  };
  const Problem problem = Meaning({mean_over(true),
                                   [] {
                                     return Tensors{at::rand({6}), at::randint(9, {6}, at::kLong)};
                                   }},
                                  {.ignore = -100});
  EXPECT_TRUE(FailedOn(RunGate("CMP-01", problem, mean_over(false)), "half-ignored"));
  EXPECT_TRUE(Passed(RunGate("CMP-01", problem, mean_over(true))));
}

TEST(Integers, EmptyASegmentOnlyIfTheReferenceHasAnAnswerThen) {
  const auto means = [](double least_length, double if_empty) {
    return Program{[=](const Tensors& in) {
      const Tensor sums =
          at::cat({in[0].new_zeros({1}), in[0].cumsum(0)}).index_select(0, in[1]).diff();
      return Tensors{(sums + if_empty * (in[1].diff() == 0)) /
                     in[1].diff().clamp_min(static_cast<int64_t>(least_length))};
    }};
  };
  const auto draw = [] { return Tensors{at::rand({12}), at::arange(4) * 4}; };
  const Problem guarded = Meaning({means(1, 0), draw}, {.domain = "offsets"});
  EXPECT_TRUE(FailedOn(RunGate("CMP-01", guarded, means(0, 0)), "all-in-one-group"));
  EXPECT_TRUE(Passed(RunGate("CMP-01", guarded, means(1, 0))));
  EXPECT_TRUE(
      Passed(RunGate("CMP-01", Meaning({means(0, 0), draw}, {.domain = "offsets"}), means(1, 7))));
}

TEST(Masks, LoseAWholeRowUnlessTheyAreAlwaysTheSame) {
  const auto masked_mean = [](int64_t least) {
    return Program{[=](const Tensors& in) {
      return Tensors{(in[0] * in[1]).sum(-1) / in[1].sum(-1).clamp_min(least)};
    }};
  };
  const Problem padded{
      masked_mean(1), [] {
        return Tensors{at::randn({8, 32}), at::arange(32) < at::randint(9, 32, {8, 1})};
      }};
  EXPECT_TRUE(FailedOn(RunGate("CMP-01", padded, masked_mean(0)), "a-row-all-false"));
  EXPECT_TRUE(Passed(RunGate("CMP-01", padded, masked_mean(1))));
  const Problem causal{
      masked_mean(1), [] {
        return Tensors{at::randn({8, 8}), at::arange(8) <= at::arange(8).unsqueeze(1)};
      }};
  EXPECT_TRUE(Passed(RunGate("CMP-01", causal, masked_mean(0))));
}

}  // namespace
}  // namespace assay::verify
