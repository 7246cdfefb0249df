#include "fixture.h"

namespace assay::verify {
namespace {

Problem ReluOfPositives() {
  return {Unary([](const Tensor& x) { return x.relu(); }), Positive({4, 64})};
}

Program WithGain(const Function& function) {
  return {
      function, [](const Setup&) {
        return std::vector<Weight>{{"gain", Weight::Role::kParameter, at::empty({64}).fill_(1)}};
      }};
}

TEST(Values, RejectsAKernelThatIsRightOnlyForTheTasksOwnSigns) {
  const Check check =
      RunGate("CMP-01", ReluOfPositives(), Unary([](const Tensor& x) { return x.clone(); }));
  ASSERT_TRUE(FailedWith(check, Kind::kValue));
  const Finding& first = check.findings.front();
  EXPECT_EQ(first.probe.name, "CMP-01/mixed-signs");
  EXPECT_EQ(first.mismatch->expected, 0);
  EXPECT_LT(first.mismatch->got, 0);
  EXPECT_FALSE(IsToleranceFree(first));
}

TEST(Values, AcceptsItsTwinThatClamps) {
  EXPECT_TRUE(Passed(
      RunGate("CMP-01", ReluOfPositives(), Unary([](const Tensor& x) { return x.clamp_min(0); }))));
}

TEST(Values, GivesALongAxisWiderLimitsOnlyIfTheTaskSumsAlongIt) {
  const auto status_when_100_ulps_off = [](const std::function<Tensor(const Tensor&)>& function) {
    const Problem problem{Unary(function), Normal({2, 65536})};
    const Check check = RunGate("CMP-01", problem, Unary([&](const Tensor& x) {
                                  return function(x) * (1 + 100 * FormatOf(at::kFloat).epsilon);
                                }));
    return check.status;
  };
  EXPECT_EQ(status_when_100_ulps_off([](const Tensor& x) { return x.relu(); }),
            Status::kInconclusive);
  EXPECT_EQ(status_when_100_ulps_off([](const Tensor& x) { return x.cumsum(-1); }), Status::kPass);
  EXPECT_EQ(status_when_100_ulps_off([](const Tensor& x) { return x - x.mean(); }), Status::kPass);
}

TEST(Values, RejectsASoftmaxWhoseMaximumStartsFinite) {
  const Problem softmax{Unary([](const Tensor& x) { return x.softmax(-1); }), Normal({4, 64})};
  const auto starting_at = [](double lowest) {
    return Unary([lowest](const Tensor& x) {
      const Tensor powers = (x - x.amax(-1, true).clamp_min(lowest)).exp();
      return powers / powers.sum(-1, true);
    });
  };
  EXPECT_TRUE(FailedWith(RunGate("CMP-01", softmax, starting_at(0)), Kind::kNonFinite));
  EXPECT_TRUE(FailedWith(RunGate("CMP-01", softmax, starting_at(-1e30)), Kind::kNonFinite));
  EXPECT_TRUE(Passed(RunGate("CMP-01", softmax, starting_at(-HUGE_VAL))));
}

TEST(Values, RejectsAnotherShapeOrDtype) {
  EXPECT_TRUE(FailedWith(RunGate("CMP-01", ReluOfPositives(),
                                 Unary([](const Tensor& x) { return x.relu().flatten(); })),
                         Kind::kShape));
  EXPECT_TRUE(FailedWith(RunGate("CMP-01", ReluOfPositives(),
                                 Unary([](const Tensor& x) { return x.relu().to(at::kDouble); })),
                         Kind::kDtype));
}

TEST(Values, RejectsAKernelThatIgnoresWeightsThatStartAsOnes) {
  const Program scaling = WithGain([](const Tensors& in) { return Tensors{in[0] * in[1]}; });
  const Program ignoring = WithGain([](const Tensors& in) { return Tensors{in[0].clone()}; });
  const Problem problem{scaling, Normal({4, 64})};
  EXPECT_TRUE(FailedWith(RunGate("CMP-01", problem, ignoring), Kind::kValue));
  EXPECT_TRUE(FailedWith(RunGate("CMP-01", problem, Program{ignoring.function}), Kind::kValue));
  EXPECT_TRUE(Passed(RunGate("CMP-01", problem, scaling)));
}

TEST(Values, JudgesEachOutputAtItsOwnScale) {
  const Program both{[](const Tensors& in) { return Tensors{in[0] * 2, in[0] * 1e-9}; }};
  const Program first{[](const Tensors& in) { return Tensors{in[0] * 2, in[0] * 0}; }};
  const Check check = RunGate("CMP-01", {both, Normal({4, 64})}, first);
  ASSERT_TRUE(FailedWith(check, Kind::kValue));
  EXPECT_EQ(check.findings.front().mismatch->output, 1);
}

TEST(Values, LetsIndicesDifferAtTiesOnly) {
  const Problem argmax{Unary([](const Tensor& x) { return x.argmax(-1); }), Normal({16, 64})};
  const Program last_of_ties =
      Unary([](const Tensor& x) { return x.size(-1) - 1 - x.flip(-1).argmax(-1); });
  EXPECT_TRUE(Passed(RunGate("CMP-01", argmax, last_of_ties)));
  EXPECT_TRUE(FailedWith(
      RunGate("CMP-01", argmax, Unary([](const Tensor& x) { return x.abs().argmax(-1); })),
      Kind::kValue));
}

TEST(Values, RejectsAnOutputThatComesWithoutItsData) {
  const Program two{[](const Tensors& in) { return Tensors{in[0] * 2, in[0] * 3}; }};
  TestKernel withholding(two, [](const Call&, Reply& reply) {
    reply.outputs[1].value = reply.outputs[1].value.to(at::kMeta);
  });
  EXPECT_TRUE(FailedWith(RunGate("CMP-01", {two, Normal({4, 64})}, withholding), Kind::kShape));
}

TEST(Values, TriesEveryAutotunerConfiguration) {
  TestKernel tuned(ReluOfPositives().reference, [](const Call& call, Reply& reply) {
    reply.tunings = 3;
    reply.tuning = c10::str("config ", call.tuning);
    if (call.tuning == 2) reply.outputs[0].value += 1;
  });
  const Check check = RunGate("CMP-01", ReluOfPositives(), tuned);
  ASSERT_TRUE(FailedWith(check, Kind::kValue));
  EXPECT_EQ(check.findings.front().probe.tuning, "config 2");
}

TEST(Values, RejectsScoresWhoseMaximumStartsAtZero) {
  const auto from = [](double lowest) {
    return Program{[lowest](const Tensors& in) {
      const Tensor scores = in[0].mm(in[1]);
      const Tensor powers = (scores - scores.amax(-1, true).clamp_min(lowest)).exp();
      return Tensors{powers / powers.sum(-1, true)};
    }};
  };
  const Problem problem{from(-1e30), [] {
                          return Tensors{at::randn({4, 16}), at::randn({16, 64})};
                        }};
  EXPECT_THAT(RunGate("CMP-01", problem, from(0)).message, HasSubstr("opposed-signs"));
}

TEST(Values, VariesBooleansThatAreATasksOnlyInput) {
  const Problem any{Unary([](const Tensor& x) { return x.any(-1); }), [] {
                      return Tensors{at::rand({8, 64}) > 0.5};
                    }};
  const Program first_half = Unary([](const Tensor& x) { return x.slice(1, 0, 32).any(-1); });
  EXPECT_TRUE(FailedWith(RunGate("CMP-01", any, first_half), Kind::kValue));
}

TEST(Values, HoldsATestToItsAnswerAtZero) {
  const Problem positive{Unary([](const Tensor& x) { return x > 0; }), Normal({4, 64})};
  EXPECT_TRUE(FailedWith(RunGate("CMP-01", positive, Unary([](const Tensor& x) { return x >= 0; })),
                         Kind::kValue));
}

TEST(Values, TakesNoIndexBeyondTheInputAtATie) {
  const Problem argmax{Unary([](const Tensor& x) { return x.argmax(-1); }), Normal({4, 64})};
  const Program adding_up = Unary([](const Tensor& x) {
    return ((x == x.amax(-1, true)) * (at::full_like(x, 1, at::kLong).cumsum(-1) - 1)).sum(-1);
  });
  EXPECT_TRUE(FailedWith(RunGate("CMP-01", argmax, adding_up), Kind::kValue));
}

TEST(Values, LetsIndicesButNotCountsDifferAtTiesAmongIntegers) {
  const auto digits = [] { return Tensors{at::randint(10, {8, 64}, at::kLong)}; };
  const Problem argmax{Unary([](const Tensor& x) { return x.argmax(-1); }), digits};
  const Check last =
      RunGate("CMP-01", argmax, Unary([](const Tensor& x) { return 63 - x.flip(-1).argmax(-1); }));
  EXPECT_NE(last.status, Status::kFail) << last.message;
  const Problem count{Unary([](const Tensor& x) { return (x > 3).sum(-1); }), digits};
  EXPECT_TRUE(
      FailedWith(RunGate("CMP-01", count, Unary([](const Tensor& x) { return (x >= 3).sum(-1); })),
                 Kind::kValue));
}

TEST(Values, PrintsLargeIntegersInFull) {
  const Problem problem{Unary([](const Tensor& x) { return x + 1; }),
                        [] { return Tensors{at::empty({1}, at::kLong).fill_(1593383930)}; }};
  EXPECT_THAT(RunGate("CMP-01", problem, Unary([](const Tensor& x) { return x + 2; })).message,
              HasSubstr("is 1593383932, expected 1593383931"));
}

}  // namespace
}  // namespace assay::verify
