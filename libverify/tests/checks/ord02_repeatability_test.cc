#include "fixture.h"

namespace assay::verify {
namespace {

Problem Doubling() {
  return {Unary([](const Tensor& x) { return x * 2; }), Normal({4, 64})};
}

// Adds the columns in an order that moves on by `step` with each call.
Program RotatingSum(int step) {
  return Unary([step, calls = std::make_shared<int>()](const Tensor& x) {
    return SerialRowSum(x.roll(*calls += step, -1), x.scalar_type());
  });
}

TEST(Repeatability, RejectsAnOrderThatChangesBetweenRuns) {
  EXPECT_TRUE(FailedWith(RunGate("ORD-02", {RotatingSum(0), Normal({16, 64})}, RotatingSum(7)),
                         Kind::kUnrepeatable));
}

TEST(Repeatability, AcceptsItsTwinWithAFixedOrder) {
  EXPECT_TRUE(Passed(RunGate("ORD-02", {RotatingSum(0), Normal({16, 64})}, RotatingSum(0))));
}

TEST(Repeatability, HasNoEvidenceIfTheReferenceDoesNotRepeatEither) {
  EXPECT_EQ(RunGate("ORD-02", {RotatingSum(5), Normal({16, 64})}, RotatingSum(7)).status,
            Status::kNotApplicable);
}

TEST(Repeatability, RejectsAReusedOutputBuffer) {
  const Tensor buffer = at::empty({4, 64});
  const Check check =
      RunGate("ORD-02", Doubling(), Unary([&](const Tensor& x) { return buffer.copy_(x * 2); }));
  EXPECT_TRUE(FailedWith(check, Kind::kAlias));
  EXPECT_THAT(check.message, HasSubstr("an earlier output"));
}

TEST(Repeatability, RejectsOutputBuffersThatTakeTurns) {
  const Tensors buffers{at::empty({4, 64}), at::empty({4, 64}), at::empty({4, 64})};
  size_t calls = 0;
  const Program rotating =
      Unary([&](const Tensor& x) { return buffers[calls++ % 3].copy_(x * 2); });
  EXPECT_TRUE(FailedWith(RunGate("ORD-02", Doubling(), rotating), Kind::kAlias));
}

TEST(Repeatability, LetsAnOutputAliasAnInputOnlyWhereTheReferencesDoes) {
  const Program in_place = Unary([](const Tensor& x) { return x.mul_(2); });
  EXPECT_TRUE(FailedWith(RunGate("ORD-02", Doubling(), in_place), Kind::kAlias));
  EXPECT_TRUE(Passed(RunGate("ORD-02", {in_place, Normal({4, 64})}, in_place)));
}

TEST(Repeatability, LetsOutputsShareAnAllocationButNotAPlaceInIt) {
  const Problem two{{[](const Tensors& in) {
                      return Tensors{in[0] * 2, in[0] * 2};
                    }},
                    Normal({4, 64})};
  const Program twice{[](const Tensors& in) { return Tensors(2, in[0] * 2); }};
  const Program halves{[](const Tensors& in) { return (in[0] * 2).repeat({2, 1}).chunk(2); }};
  EXPECT_TRUE(FailedWith(RunGate("ORD-02", two, twice), Kind::kAlias));
  EXPECT_TRUE(Passed(RunGate("ORD-02", two, halves)));
}

}  // namespace
}  // namespace assay::verify
