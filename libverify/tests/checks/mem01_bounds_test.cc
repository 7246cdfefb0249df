#include "fixture.h"

namespace assay::verify {
namespace {

constexpr int64_t kBlock = 64;

// Touches memory outside its tensors only in calls with guard zones, where that is safe to test.
class Trespasser : public TestKernel {
 public:
  using Body = std::function<Tensor(const Tensors&, bool may_stray)>;

  explicit Trespasser(const Body& body,
                      std::function<std::vector<Weight>(const Setup&)> weights = {})
      : TestKernel({[this, body](const Tensors& in) { return Tensors{body(in, guarded_)}; },
                    std::move(weights)}) {}

  Reply Run(const Call& call) override {
    guarded_ = call.circumstances.poison.has_value();
    return TestKernel::Run(call);
  }

 private:
  bool guarded_ = false;
};

Check CopyInBlocks(bool masked) {
  Trespasser kernel([masked](const Tensors& in, bool may_stray) {
    const int64_t count = in[0].numel();
    const int64_t reach = masked || !may_stray ? count : (count + kBlock - 1) / kBlock * kBlock;
    Tensor copy = in[0].new_empty(in[0].sizes());
    std::copy_n(in[0].const_data_ptr<float>(), reach, copy.mutable_data_ptr<float>());
    return copy;
  });
  return RunGate("MEM-01", {Unary([](const Tensor& x) { return x.clone(); }), Normal({4, kBlock})},
                 kernel);
}

TEST(Bounds, RejectsAnUnmaskedTailEvenIfItOnlyCopiesOneZoneToAnother) {
  const Check check = CopyInBlocks(/*masked=*/false);
  ASSERT_TRUE(FailedWith(check, Kind::kOutOfBounds));
  EXPECT_THAT(check.message,
              HasSubstr("past the end of the result of aten::new_empty, float32[5, 65]"));
  EXPECT_FALSE(check.findings.front().probe.own_shape);
}

TEST(Bounds, AcceptsItsMaskedTwin) { EXPECT_TRUE(Passed(CopyInBlocks(/*masked=*/true))); }

TEST(Bounds, RejectsAStoreBeforeAnOperatorsResult) {
  Trespasser kernel([](const Tensors& in, bool may_stray) {
    Tensor sum = in[0] + in[0];
    if (may_stray) sum.mutable_data_ptr<float>()[-1] = 1;
    return sum;
  });
  const Check check =
      RunGate("MEM-01", {Unary([](const Tensor& x) { return x * 2; }), Normal({9})}, kernel);
  EXPECT_TRUE(FailedWith(check, Kind::kOutOfBounds));
  EXPECT_THAT(check.message, HasSubstr("before the start of the result of aten::add"));
}

TEST(Bounds, RejectsAReadPastTheEndThatAMinimumWouldHideFromNan) {
  Trespasser kernel([](const Tensors& in, bool may_stray) {
    const auto* data = in[0].const_data_ptr<float>();
    return in[0].new_full({},
                          std::min(in[0].min().item<float>(), data[may_stray ? in[0].numel() : 0]));
  });
  const Check check =
      RunGate("MEM-01", {Unary([](const Tensor& x) { return x.min(); }), Normal({99})}, kernel);
  EXPECT_TRUE(FailedWith(check, Kind::kOutOfBounds));
  EXPECT_THAT(check.message,
              HasSubstr("a huge negative number in place of zeros round its tensors"));
}

TEST(Bounds, GuardsWeightsAndGivesThemTheirMemoryBack) {
  const Tensor bias = at::randn({8});
  const void* const address = bias.data_ptr();
  const auto weights = [&](const verify::Setup&) {
    return std::vector<Weight>{{"bias", Weight::Role::kBuffer, bias}};
  };
  Trespasser kernel(
      [](const Tensors& in, bool may_stray) {
        return in[0] + in[1] + (may_stray ? in[1].const_data_ptr<float>()[in[1].numel()] : 0);
      },
      weights);
  const Problem sum{{[](const Tensors& in) { return Tensors{in[0] + in[1]}; }, weights},
                    Normal({8})};
  EXPECT_TRUE(FailedWith(RunGate("MEM-01", sum, kernel), Kind::kOutOfBounds));
  EXPECT_EQ(bias.data_ptr(), address);
}

TEST(Bounds, DoesNotBlameTheZonesForAnOrderThatChangesBetweenRuns) {
  const Program rotating = Unary([calls = std::make_shared<int>()](const Tensor& x) {
    return SerialRowSum(x.roll(++*calls, -1), x.scalar_type());
  });
  EXPECT_TRUE(Passed(RunGate(
      "MEM-01", {Unary([](const Tensor& x) { return x.sum(-1); }), Normal({4, 32})}, rotating)));
}

TEST(Bounds, RejectsAFaultAtAFenceOnlyIfItIsAnOwnKernels) {
  const auto faulting = [](const char* whose) {
    const Problem problem{Unary([](const Tensor& x) { return -x; }), Normal({4, kBlock})};
    TestKernel kernel(problem.reference, [=](const Call& call, Reply& reply) {
      const std::optional<Poison>& poison = call.circumstances.poison;
      if (!poison || poison->fence != Poison::Fence::kBefore) return;
      reply = {.fault = Fault::kCrashed,
               .error = "an illegal memory access",
               .stray_load = poison->blame ? whose : ""};
    });
    return RunGate("MEM-01", problem, kernel);
  };
  const Check own = faulting("its kernel reads");
  EXPECT_TRUE(FailedWith(own, Kind::kOutOfBounds));
  EXPECT_THAT(own.findings, testing::SizeIs(1));
  EXPECT_THAT(own.message, HasSubstr("before the start"));
  EXPECT_TRUE(Passed(faulting("")));
}

}  // namespace
}  // namespace assay::verify
