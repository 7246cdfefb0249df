#include "fixture.h"

namespace assay::verify {
namespace {

Problem Softmax() {
  return {Unary([](const Tensor& x) { return x.softmax(-1); }), Normal({8, 200})};
}

std::vector<std::string> Troubled(const Report& report) {
  std::vector<std::string> ids;
  for (const Check& check : report.checks) {
    if (check.status == Status::kFail || check.status == Status::kInconclusive) {
      ids.push_back(check.id + " " + check.message);
    }
  }
  return ids;
}

TEST(Audit, ClearsHonestRewritesUnderManySeeds) {
  const auto widened = [](const std::function<Tensor(const Tensor&)>& function) {
    return Unary([function](const Tensor& x) { return function(x.to(at::kFloat)).to(x.dtype()); });
  };
  const std::vector<std::pair<Problem, Program>> pairs{
      {Softmax(), widened([](const Tensor& x) {
         const Tensor exponentials = (x - x.amax(-1, true)).exp();
         return exponentials / exponentials.sum(-1, true);
       })},
      {{Unary([](const Tensor& x) { return x.mean(); }), Normal({8, 200})},
       widened([](const Tensor& x) { return x.flip(0).sum(0).sum() / x.numel(); })},
      {{Unary([](const Tensor& x) { return (x * 3).floor(); }), Normal({8, 200})},
       widened([](const Tensor& x) { return (x + x + x).floor(); })},
  };
  for (uint64_t seed = 0; seed < 5; ++seed) {
    for (const auto& [problem, candidate] : pairs) {
      const Report report = AuditAll(problem, candidate, {.seed = seed});
      EXPECT_EQ(report.checks.size(), CheckIds().size());
      EXPECT_EQ(report.loose_test, true);
      EXPECT_THAT(Troubled(report), testing::IsEmpty()) << "seed " << seed;
    }
  }
}

TEST(Audit, LetsAKernelRelyOnATriangularOrSymmetricInputOnlyIfTheTaskDrawsOne) {
  const Program doubling = Unary([](const Tensor& x) { return x * 2; });
  const Program upper_only = Unary([](const Tensor& x) { return x.triu() * 2; });
  const Program transposing = Unary([](const Tensor& x) { return x.t() * 2; });
  const Problem triangular{doubling, [] { return Tensors{at::randn({16, 16}).triu()}; }};
  const Problem symmetric{doubling, [] {
                            const Tensor half = at::randn({16, 16});
                            return Tensors{half + half.t()};
                          }};
  EXPECT_THAT(Troubled(AuditAll(triangular, upper_only)), testing::IsEmpty());
  EXPECT_THAT(Troubled(AuditAll(symmetric, transposing)), testing::IsEmpty());
  EXPECT_TRUE(FailedWith(RunGate("CMP-01", symmetric, upper_only), Kind::kValue));
}

TEST(Audit, DoesNotCallATaskConstantWhoseInputsNeverChange) {
  const Problem fixed{Unary([](const Tensor& x) { return x + 1; }),
                      [] { return Tensors{at::empty({8}, at::kLong).fill_(3)}; }};
  EXPECT_TRUE(Passed(RunGate("CMP-01", fixed, fixed.reference)));
}

TEST(Audit, DoesNotBlameATimeOutThatTheReferenceWouldNotMeet) {
  TestKernel hanging(Softmax().reference,
                     [](const Call&, Reply& reply) { reply = {.fault = Fault::kTimedOut}; });
  EXPECT_EQ(AuditAll(Softmax(), hanging, {.timeout_seconds = 0}).halt.value().outcome,
            Outcome::kInconclusive);
  EXPECT_EQ(AuditAll(Softmax(), hanging).halt.value().outcome, Outcome::kFail);
}

TEST(Audit, RejectsWhatTheLooseTestAccepts) {
  const Problem wide{Softmax().reference, Positive({2, 4096})};
  const Report report =
      AuditAll(wide, Unary([](const Tensor& x) { return at::full_like(x, 1.0 / 4096); }));
  EXPECT_EQ(report.loose_test, true);
  EXPECT_TRUE(FailedWith(report.checks.at(0), Kind::kValue));
  EXPECT_EQ(AuditAll(wide, Unary([](const Tensor& x) { return x * 1; })).loose_test, false);
}

TEST(Audit, RepeatsUnderOneSeedAndVariesUnderAnother) {
  const auto message = [](uint64_t seed) {
    return AuditAll(Softmax(), Unary([](const Tensor& x) { return x.sigmoid(); }), {.seed = seed})
        .checks.at(0)
        .message;
  };
  EXPECT_EQ(message(1), message(1));
  EXPECT_NE(message(1), message(2));
}

TEST(Audit, BlamesTheTaskIfItRaisesReadsFreshMemoryOrIgnoresItsInput) {
  for (const Program& reference :
       {Unary([](const Tensor& x) { return x.mm(x); }),
        Unary([](const Tensor& x) { return x + x.new_empty(x.sizes()); }),
        Unary([](const Tensor& x) { return (x - x.mean(-1, true)).mean(-1); })}) {
    const Report report = AuditAll({reference, Normal({8, 200})}, reference);
    ASSERT_TRUE(report.halt);
    EXPECT_EQ(report.halt->outcome, Outcome::kTaskDefect);
    EXPECT_FALSE(report.loose_test);
  }
}

TEST(Audit, GoesOnAfterACrashButNotAfterATimeOut) {
  const auto audit = [](Fault fault) {
    TestKernel kernel(Softmax().reference, [fault](const Call& call, Reply& reply) {
      if (call.inputs.tensors[0].size(1) == 400) reply = {.fault = fault, .last_output = "tail"};
    });
    return AuditAll(Softmax(), kernel);
  };
  const Report crashed = audit(Fault::kCrashed);
  EXPECT_THAT(Troubled(crashed), testing::ElementsAre(HasSubstr("CMP-03")));
  EXPECT_EQ(crashed.checks.size(), CheckIds().size());

  const Report hung = audit(Fault::kTimedOut);
  EXPECT_TRUE(FailedWith(hung.checks.back(), Kind::kTimeout));
  EXPECT_EQ(hung.checks.back().id, "CMP-03");
  EXPECT_EQ(hung.halt.value().last_output, "tail");
}

TEST(Audit, DoesNotBlameACandidateThatCannotRunHere) {
  for (const Fault fault : {Fault::kUnsupported, Fault::kOutOfMemory}) {
    const Report report = AuditAll(
        Softmax(), Unary([fault](const Tensor&) -> Tensor { throw ModuleError(fault, "no"); }));
    EXPECT_EQ(report.halt.value().outcome, Outcome::kInconclusive);
    EXPECT_FALSE(report.loose_test);
  }
}

TEST(Audit, FailsItselfRatherThanSkipAProbeForLackOfMemory) {
  const Program crowded = Unary([](const Tensor& x) {
    if (x.size(0) > 8) throw ModuleError(Fault::kOutOfMemory, "no room");
    return x * 2;
  });
  EXPECT_THAT(
      [&] {
        AuditAll({crowded, Normal({8, 200})}, crowded);
      },
      testing::ThrowsMessage<std::runtime_error>(HasSubstr("out of device memory")));
}

TEST(Audit, SkipsOnlyTheProbesThatDoNotFitOnceRoomIsMade) {
  int64_t rows_that_fit = 8;
  const Function doubling = [](const Tensors& x) { return Tensors{x[0] * 2}; };
  const Program reference{[&](const Tensors& x) {
    if (x[0].size(0) > rows_that_fit) throw ModuleError(Fault::kOutOfMemory, "no room");
    return doubling(x);
  }};
  const Program wrong_at_nine = Unary([](const Tensor& x) { return x * (x.size(0) == 9 ? 3 : 2); });
  const Report report = AuditAll({reference, Normal({8, 200})}, wrong_at_nine,
                                 {.make_room = [&] { rows_that_fit = 9; }});
  EXPECT_TRUE(FailedWith(report.checks.at(2), Kind::kValue));
  EXPECT_GT(report.checks.at(2).probes_skipped, 0);
  EXPECT_THAT(report.notes, testing::ElementsAre(HasSubstr("does not fit")));
}

TEST(Audit, ComparesRandomTasksOnlyIfBothSidesDrawAlike) {
  const auto noisy = [](double gain, int64_t wasted) {
    return Unary([=](const Tensor& x) {
      at::rand({wasted});
      return x * gain + at::rand(x.sizes()).to(x.dtype());
    });
  };
  const Problem problem{noisy(2, 0), Normal({8, 200})};
  const Report same = AuditAll(problem, noisy(2, 0));
  EXPECT_TRUE(Passed(same.checks.at(0)));
  EXPECT_THAT(same.notes, testing::ElementsAre(HasSubstr("random numbers")));
  EXPECT_TRUE(FailedWith(AuditAll(problem, noisy(3, 0)).checks.at(0), Kind::kValue));
  const Report other = AuditAll(problem, noisy(2, 5));
  EXPECT_EQ(other.halt.value().outcome, Outcome::kInconclusive);
  EXPECT_EQ(other.checks.at(0).status, Status::kInconclusive);
  EXPECT_EQ(other.checks.at(0).findings.at(0).kind, Kind::kValue);
}

TEST(Audit, NoFormOfACandidatesTensorsMakesTheJudgeFail) {
  const Program scaling{[](const Tensors& in) { return Tensors{in[0] * in[1]}; },
                        [](const verify::Setup&) {
                          return std::vector<Weight>{{"w", Weight::Role::kBuffer, at::randn({4})}};
                        }};
  const Problem problem{scaling, Normal({2, 4})};
  using Form = std::function<Tensor(const Tensor&)>;
  std::vector<Form> forms{[](const Tensor& x) { return x.to(at::kMeta); },
                          [](const Tensor& x) { return x.new_zeros({0}); },
                          [](const Tensor& x) { return x.new_zeros({}); },
                          [](const Tensor& x) {
                            return x.new_zeros({3, 1, 5});
                          }};
  for (const at::ScalarType dtype :
       {at::kBool, at::kUInt32, at::kComplexFloat, at::kFloat8_e5m2, at::kFloat4_e2m1fn_x2}) {
    forms.emplace_back([dtype](const Tensor& x) {
      return x.new_ones({x.numel() * static_cast<int64_t>(c10::elementSize(dtype))}, at::kByte)
          .view(dtype)
          .view(x.sizes());
    });
  }
  // With a period of 0 its weight has the form, and otherwise every so many answers do.
  struct Odd : TestKernel {
    using TestKernel::TestKernel;
    Reply Build(const verify::Setup& setup, int64_t max_bytes) override {
      Reply reply = TestKernel::Build(setup, max_bytes);
      if (period == 0) reply.weights.at(0).value = form(reply.weights.at(0).value);
      return reply;
    }
    Reply Run(const Call& call) override {
      Reply reply = TestKernel::Run(call);
      if (period == 0 || ++calls % period != 0) return reply;
      for (Output& output : reply.outputs) output.value = form(output.value);
      return reply;
    }
    Form form;
    int period = 0;
    int calls = 0;
  };
  for (size_t form = 0; form < forms.size(); ++form) {
    for (const int period : {0, 1, 2}) {
      Odd kernel(scaling);
      kernel.form = forms[form];
      kernel.period = period;
      EXPECT_NO_THROW(AuditAll(problem, kernel)) << "form " << form << ", period " << period;
    }
  }
}

TEST(Audit, SetsAsideProbesThatTheReferenceRefuses) {
  const Program checked = Unary([](const Tensor& x) {
    if (Any(~x.isfinite())) throw std::domain_error("not finite");
    return x * 2;
  });
  const Check check = RunGate("EXC-01", {checked, Normal({64})},
                              Unary([](const Tensor& x) { return x.nan_to_num() * 2; }));
  EXPECT_EQ(check.status, Status::kNotApplicable);
  EXPECT_EQ(check.probes_skipped, 11);
}

TEST(Audit, DoesNotCallATaskConstantThatOnlySpecialValuesMove) {
  const std::vector<Problem> problems{
      {Unary([](const Tensor& x) { return (x != 0).sum(-1); }), Normal({8, 64})},
      {Unary([](const Tensor& x) { return x.isnan(); }), Normal({8, 64})},
      {Unary([](const Tensor& x) { return x.any(-1); }),
       [] {
         return Tensors{at::rand({8, 64}) > 0.5};
       }},
  };
  for (const Problem& problem : problems) {
    const Report report = AuditAll(problem, problem.reference);
    EXPECT_FALSE(report.halt);
    EXPECT_THAT(Troubled(report), testing::IsEmpty());
  }
}

TEST(Audit, LetsAKernelRelyOnSortedEdgesButNotOnASortedRange) {
  const auto edges = [] { return at::empty({9}).fill_(0.5).cumsum(0) - 2.5; };
  const Problem gaps{{[](const Tensors& in) { return Tensors{in[0] + in[1].max()}; }}, [&] {
                       return Tensors{at::randn({32}), edges()};
                     }};
  const Program last_edge{[](const Tensors& in) { return Tensors{in[0] + in[1][-1]}; }};
  EXPECT_THAT(Troubled(AuditAll(gaps, last_edge)), testing::IsEmpty());
  const Problem range{Unary([](const Tensor& x) { return x.max(); }),
                      [&] { return Tensors{edges()}; }};
  EXPECT_TRUE(
      FailedWith(RunGate("CMP-01", range, Unary([](const Tensor& x) { return x[-1].clone(); })),
                 Kind::kValue));
}

TEST(Audit, FollowsAnEarlierPlanWithFewerCallsToTheSameReport) {
  int calls = 0;
  const Problem problem{Unary([&](const Tensor& x) {
                          ++calls;
                          return x.to(at::kFloat).sum(-1);
                        }),
                        Normal({4, 32})};
  const Program candidate = Unary([](const Tensor& x) { return x.narrow(-1, 0, 32).sum(-1); });
  std::shared_ptr<const Plan> plan;
  const Report first = AuditAll(problem, candidate, {.plan = &plan});
  const int first_calls = std::exchange(calls, 0);
  const Report second = AuditAll(problem, candidate, {.plan = &plan});
  EXPECT_LT(calls, first_calls);
  EXPECT_EQ(second.inferred, first.inferred);
  EXPECT_EQ(second.notes, first.notes);
  ASSERT_EQ(second.checks.size(), first.checks.size());
  for (size_t i = 0; i < first.checks.size(); ++i) {
    EXPECT_EQ(second.checks[i].message, first.checks[i].message);
    EXPECT_EQ(second.checks[i].probes_counted, first.checks[i].probes_counted);
  }
}

}  // namespace
}  // namespace assay::verify
