#include "fixture.h"

namespace assay::verify {
namespace {

// Answers for the inputs as they are sent, since 2^31 elements are too many for a test.
class NeverEnlarged : public TestKernel {
 public:
  using TestKernel::TestKernel;

  Reply Run(const Call& call) override {
    Call small = call;
    small.enlarged.clear();
    Reply reply = TestKernel::Run(small);
    if (!call.enlarged.empty()) shape = call.enlarged.at(0);
    if (wraps && !call.enlarged.empty()) reply.outputs.at(0).value.zero_();
    reply.narrow_offsets = wraps ? "row_sum" : "";
    return reply;
  }

  bool wraps = false;
  std::vector<int64_t> shape;
};

class SmallTask : public ProblemTask {
 public:
  explicit SmallTask(const Problem& problem)
      : ProblemTask(problem), reference_(problem.reference) {}
  Kernel& Reference() override { return reference_; }

 private:
  NeverEnlarged reference_;
};

std::pair<Check, std::vector<int64_t>> OffsetsUpTo(int64_t rows, bool wraps,
                                                   AuditOptions options = {}) {
  Problem problem{Unary([](const Tensor& x) { return x.sum(-1); }), Normal({8, 64})};
  problem.declared.contract = {.axes = {{"M", {.max = rows}}, {"N", {.values = {64, 4096}}}},
                               .inputs = {{"input0", {.shape = {"M", "N"}}}}};
  SmallTask task(problem);
  NeverEnlarged kernel(problem.reference);
  kernel.wraps = wraps;
  const std::vector<std::string> ids = CheckIds();
  options.skip_checks = {ids.begin(), ids.end()};
  options.skip_checks.erase("MEM-05");
  Observer silent;
  const Check check = Audit(task, kernel, options, silent).checks.at(0);
  return {check, kernel.shape};
}

TEST(Offsets, FailWhereTheDeclaredSizesTogetherPassTwoToThe31) {
  const auto [check, shape] = OffsetsUpTo(int64_t{1} << 24, true);
  EXPECT_TRUE(FailedWith(check, Kind::kValue));
  EXPECT_THAT(shape, testing::ElementsAre(557056, 4096));
  EXPECT_TRUE(Passed(OffsetsUpTo(int64_t{1} << 24, false).first));
}

TEST(Offsets, AskForRoomForBothSidesEnlargedTensors) {
  int64_t most = 0;
  OffsetsUpTo(int64_t{1} << 24, false,
              {.expect_to_need = [&](int64_t bytes) { most = std::max(most, bytes); }});
  constexpr int64_t kInputBytes = int64_t{4} * 557056 * 4096;
  EXPECT_THAT(most, testing::AllOf(testing::Ge(4 * kInputBytes), testing::Le(8 * kInputBytes)));
}

TEST(Offsets, AreOnlyAWarningElsewhere) {
  const auto [check, shape] = OffsetsUpTo(int64_t{1} << 19, true);
  EXPECT_EQ(check.status, Status::kNotApplicable);
  EXPECT_EQ(check.findings.at(0).severity, Finding::Severity::kWarning);
  EXPECT_THAT(shape, testing::IsEmpty());
}

TEST(Offsets, AnEnlargedCallRepeatsItsInputsAndSamplesItsOutputs) {
  TestKernel kernel(Unary([](const Tensor& x) { return x.clone(); }));
  const Tensor rows = at::randn({3, 1024});
  const Tensor sample =
      kernel.Run({.inputs = {{rows}}, .enlarged = {{4099, 1024}}}).outputs.at(0).value;
  EXPECT_LT(sample.numel(), 4099 * 1024 / 4);
  EXPECT_TRUE(sample[-1].equal(rows[4098 % 3][-1]));
}

}  // namespace
}  // namespace assay::verify
