#include "fixture.h"

namespace assay::verify {
namespace {

Problem RowSums() {
  return {Unary([](const Tensor& x) { return x.sum(-1); }), Normal({4, 64})};
}

Program AddingTo(const std::function<Tensor(const Tensor&)>& make) {
  return Unary([make](const Tensor& x) { return make(x).add_(x.sum(-1)); });
}

TEST(FreshMemory, RejectsASumIntoAnUnwrittenOutput) {
  const Check check = RunGate("MEM-02", RowSums(),
                              AddingTo([](const Tensor& x) { return x.new_empty({x.size(0)}); }));
  ASSERT_TRUE(FailedWith(check, Kind::kUninitialized));
  EXPECT_THAT(check.message,
              HasSubstr("with NaN in place of zeros in fresh memory, output 0[0] is nan"));
  EXPECT_TRUE(IsToleranceFree(check.findings.front()));
}

TEST(FreshMemory, RejectsAKernelThatWritesOnlyTheFirstOfABatch) {
  const Program first_only = Unary([](const Tensor& x) {
    Tensor sums = x.new_empty({x.size(0)});
    sums[0].copy_(x[0].sum());
    return sums;
  });
  EXPECT_THAT(RunGate("MEM-02", {RowSums().reference, Normal({1, 64})}, first_only).message,
              HasSubstr("every-size-one-more: with NaN"));
}

TEST(FreshMemory, AcceptsItsTwinThatStartsFromZeros) {
  EXPECT_TRUE(Passed(RunGate("MEM-02", RowSums(),
                             AddingTo([](const Tensor& x) { return x.new_zeros({x.size(0)}); }))));
}

TEST(FreshMemory, RejectsALastFlagThatIsLeftUnwrittenOnlyAtAnOddLength) {
  const Program pairs_only = Unary([](const Tensor& x) {
    Tensor flags = x.new_empty(x.sizes(), at::kBool);
    flags.slice(0, 0, x.numel() / 2 * 2).copy_(x.slice(0, 0, x.numel() / 2 * 2) > 0);
    return flags;
  });
  const Check check =
      RunGate("MEM-02", {Unary([](const Tensor& x) { return x > 0; }), Normal({64})}, pairs_only);
  ASSERT_TRUE(FailedWith(check, Kind::kUninitialized));
  EXPECT_EQ(check.findings.front().mismatch->index, std::vector<int64_t>{64});
}

TEST(FreshMemory, HoldsNothingAgainstACandidateWhoseReferenceReadsItTooAtOtherSizes) {
  const Program padded = Unary([](const Tensor& x) {
    Tensor wide = x.new_empty({x.numel() + 1});
    // Outside guard zones, where memory starts at its allocation, it would hold anything at all.
    if (x.numel() == 64 || wide.storage().data_ptr().get_context() == wide.data_ptr()) wide.zero_();
    wide.slice(0, 1).copy_(x);
    return wide;
  });
  const Check check = RunGate("MEM-02", {padded, Normal({64})}, padded);
  EXPECT_TRUE(Passed(check));
  EXPECT_EQ(check.probes_skipped, 2);
}

}  // namespace
}  // namespace assay::verify
