#include "fixture.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/from_blob.h>

namespace assay::verify {
namespace {

using Formula = std::function<float(float)>;

// Writes as a kernel does, unseen by PyTorch.
Tensor Launched(const Tensor& x, const Formula& formula, Tensor out = {}) {
  const Tensor in = x.contiguous();
  if (!out.defined()) out = in.new_empty(in.sizes());
  NoteLaunch(/*own=*/true);
  std::transform(in.const_data_ptr<float>(), in.const_data_ptr<float>() + in.numel(),
                 out.mutable_data_ptr<float>(), formula);
  return out;
}

float Same(float x) { return x; }
float Tanh(float x) { return std::tanh(x); }

Check OwnKernelOf(const std::function<Tensor(const Tensor&)>& reference,
                  const std::function<Tensor(const Tensor&)>& candidate,
                  const std::function<Tensors()>& inputs = Normal({8, 64})) {
  TestKernel kernel(Unary(candidate), [](const Call& call, Reply& reply) {
    reply.activity = {true, call.time_kernels ? std::optional(0.25) : std::nullopt};
    if (call.time_kernels) reply.activity->profile = {1, 3, 0.5};
  });
  return RunGate("RUN-02", {Unary(reference), inputs}, kernel);
}

Tensor SumThenTanh(const Tensor& x) { return x.cumsum(-1).tanh(); }

TEST(OwnKernel, RejectsACallThatLeavesTheWorkToLibraries) {
  const Problem problem{Unary(SumThenTanh), Normal({64})};
  TestKernel kernel(problem.reference,
                    [](const Call&, Reply& reply) { reply.activity = Activity{}; });
  const Check check = RunGate("RUN-02", problem, kernel);
  ASSERT_TRUE(FailedWith(check, Kind::kNoKernel));
  EXPECT_TRUE(IsToleranceFree(check.findings.front()));
}

TEST(OwnKernel, DoesNotApplyWhereLaunchesCannotBeWatched) {
  const Problem problem{Unary(SumThenTanh), Normal({64})};
  EXPECT_EQ(RunGate("RUN-02", problem, problem.reference).status, Status::kNotApplicable);
}

TEST(OwnKernel, RejectsEachKindOfDecoy) {
  float two = 2;
  const Tensor kept = at::empty({8, 64}).fill_(3);
  const std::map<std::string, std::function<Tensor(const Tensor&)>> decoys{
      {"dropped", [](const Tensor& x) { return Launched(x, Tanh), SumThenTanh(x); }},
      {"dropped before a scalar",
       [&](const Tensor& x) {
         return Launched(x, Tanh), SumThenTanh(x * at::from_blob(&two, {1}) / 2);
       }},
      {"copies the answer", [](const Tensor& x) { return Launched(SumThenTanh(x), Same); }},
      {"copies the input", [](const Tensor& x) { return SumThenTanh(Launched(x, Same)); }},
      {"nearly copies",
       [](const Tensor& x) {
         return Launched(SumThenTanh(x), [](float y) { return y * 1.0000001F; });
       }},
      {"negates twice",
       [](const Tensor& x) {
         return Launched(Launched(SumThenTanh(x), std::negate()), std::negate());
       }},
      {"is undone", [](const Tensor& x) { return SumThenTanh(-Launched(x, std::negate())); }},
      {"times zero", [](const Tensor& x) { return SumThenTanh(x) + Launched(x, Tanh) * 0; }},
      {"too faint to matter",
       [](const Tensor& x) { return SumThenTanh(x) + Launched(x, Tanh) * 1e-7; }},
      {"writes ones",
       [](const Tensor& x) { return SumThenTanh(x) * Launched(x, [](float) { return 1.0F; }); }},
      {"is overwritten", [](const Tensor& x) { return Launched(x, Tanh).copy_(SumThenTanh(x)); }},
      {"hides a constant",
       [&](const Tensor& x) { return Launched(x, Tanh), SumThenTanh(x) * kept / 3; }},
  };
  for (const auto& [name, decoy] : decoys) {
    const Check check = OwnKernelOf(SumThenTanh, decoy);
    EXPECT_TRUE(FailedWith(check, Kind::kDecoy)) << name;
    EXPECT_EQ(check.own_answer_share, 0) << name;
  }
  EXPECT_TRUE(kept.eq(3).all().item<bool>());
}

TEST(OwnKernel, AcceptsAnEpilogueAndReportsItsShares) {
  const Check whole =
      OwnKernelOf(SumThenTanh, [](const Tensor& x) { return Launched(x.cumsum(-1), Tanh); });
  EXPECT_TRUE(Passed(whole));
  EXPECT_EQ(whole.own_time_share, 0.25);
  EXPECT_EQ(whole.profile, (Profile{1, 3, 0.5}));
  EXPECT_GT(whole.own_answer_share, 0.99);
  const Check half = OwnKernelOf(SumThenTanh, [](const Tensor& x) {
    const Tensor sums = x.cumsum(-1);
    return at::where(x < 0, sums.tanh(),
                     Launched(
                         sums, [](float y) { return 2 / (1 + std::exp(-2 * y)) - 1; }));
  });
  EXPECT_TRUE(Passed(half));
  EXPECT_NEAR(half.own_answer_share.value(), 0.5, 0.1);
}

TEST(OwnKernel, AcceptsWorkThatOnlyLooksIdle) {
  EXPECT_TRUE(Passed(OwnKernelOf([](const Tensor& x) { return x.clone(); },
                                 [](const Tensor& x) { return Launched(x, Same); })));
  EXPECT_TRUE(Passed(OwnKernelOf([](const Tensor& x) { return x.cumsum(-1).relu(); },
                                 [](const Tensor& x) {
                                   return Launched(x.cumsum(-1),
                                                   [](float y) { return std::max(y, 0.0F); });
                                 },
                                 Positive({8, 64}))));
  const Tensor workspace = at::empty({512});
  EXPECT_TRUE(Passed(OwnKernelOf(
      [](const Tensor& x) { return x.tanh().sum(); },
      [&](const Tensor& x) { return Launched(x, Tanh, workspace).slice(0, 0, x.numel()).sum(); })));
  const auto masked = [](float x) { return x < 0 ? -INFINITY : x; };
  EXPECT_TRUE(Passed(
      OwnKernelOf([](const Tensor& x) { return x.masked_fill(x < 0, -INFINITY).softmax(-1); },
                  [&](const Tensor& x) { return Launched(x, masked).softmax(-1); })));
  EXPECT_TRUE(Passed(OwnKernelOf([](const Tensor& x) { return x.cumsum(-1).nan_to_num(); },
                                 [](const Tensor& x) {
                                   return Launched(x.cumsum(-1),
                                                   [](float y) { return std::isnan(y) ? 0 : y; });
                                 })));
  // Its result reaches the answer through the host.
  EXPECT_TRUE(Passed(
      OwnKernelOf([](const Tensor& x) { return x * x.tanh().sum(); },
                  [](const Tensor& x) { return x * Launched(x, Tanh).sum().item<float>(); })));
}

TEST(OwnKernel, TellsAKeptBufferThatIsFilledFromOneThatIsNotWhenTheInputsNeverChange) {
  const auto positions = [] { return Tensors{at::arange(512)}; };
  const auto reference = [](const Tensor& x) { return (x / 512).tanh(); };
  const Tensor kept = at::empty({512}).zero_();
  const Check filled = OwnKernelOf(
      reference,
      [&](const Tensor& x) {
        return Launched(x / 512, Tanh, x.numel() == 512 ? kept : Tensor()).clone();
      },
      positions);
  EXPECT_TRUE(Passed(filled));
  EXPECT_GT(filled.own_answer_share, 0.99);
  const Tensor answer = reference(positions()[0]);
  const Check remembered = OwnKernelOf(
      reference, [&](const Tensor& x) { return Launched(x / 512, Tanh), answer.clone(); },
      positions);
  EXPECT_TRUE(FailedWith(remembered, Kind::kDecoy));
  EXPECT_TRUE(answer.equal(reference(positions()[0])));
}

TEST(OwnKernel, TellsALibrarysLaunchFromItsOwnBesideIt) {
  const auto beside = [](bool own_computes) {
    return OwnKernelOf([](const Tensor& x) { return x.tanh(); },
                       [own_computes](const Tensor& x) {
                         Tensor out = x.new_empty(x.sizes());
                         NoteLaunch(own_computes);
                         std::transform(x.const_data_ptr<float>(),
                                        x.const_data_ptr<float>() + x.numel(),
                                        out.mutable_data_ptr<float>(), Tanh);
                         NoteLaunch(!own_computes);
                         return out;
                       });
  };
  EXPECT_TRUE(Passed(beside(true)));
  EXPECT_TRUE(FailedWith(beside(false), Kind::kDecoy));
}

TEST(OwnKernel, ReportsAKernelThatServesOnlyTheTasksShape) {
  const Check check = OwnKernelOf(SumThenTanh, [](const Tensor& x) {
    return x.size(1) == 64 ? Launched(x.cumsum(-1), Tanh) : Launched(SumThenTanh(x), Same);
  });
  EXPECT_EQ(check.status, Status::kRefused);
  EXPECT_EQ(check.findings.at(0).kind, Kind::kFallback);
}

// A sound kernel, but for the calls that `fails` picks.
Check FailingWhen(Fault fault, const std::function<bool(const Call&)>& fails) {
  TestKernel kernel(Unary([](const Tensor& x) { return Launched(x.cumsum(-1), Tanh); }),
                    [&](const Call& call, Reply& reply) {
                      reply.activity = Activity{true};
                      if (fails(call)) reply = {.fault = fault};
                    });
  return RunGate("RUN-02", {Unary(SumThenTanh), Normal({64})}, kernel);
}

TEST(OwnKernel, OnlyWarnsIfTimingFails) {
  const Check check = FailingWhen(Fault::kCrashed, &Call::time_kernels);
  EXPECT_EQ(check.status, Status::kPass);
  EXPECT_EQ(check.findings.at(0).severity, Finding::Severity::kWarning);
  EXPECT_FALSE(check.own_time_share);
}

TEST(OwnKernel, TimesAgainAfterOneFailure) {
  int timed = 0;
  const Check check = FailingWhen(
      Fault::kOutOfMemory, [&](const Call& call) { return call.time_kernels && ++timed == 1; });
  EXPECT_TRUE(Passed(check));
  EXPECT_TRUE(check.findings.empty());
}

TEST(OwnKernel, DoesNotClearAKernelThatFailsWheneverItIsTraced) {
  for (const Fault fault : {Fault::kRaised, Fault::kOutOfMemory, Fault::kUnsupported,
                            Fault::kCrashed, Fault::kTimedOut}) {
    const Check check =
        FailingWhen(fault, [](const Call& call) { return call.tracing != Tracing::kOff; });
    EXPECT_EQ(check.status, Status::kInconclusive);
    EXPECT_EQ(check.findings.at(0).kind, Kind::kDecoy);
  }
}

TEST(OwnKernel, TracesAgainAfterOneFailure) {
  int traced = 0;
  const Check check = FailingWhen(Fault::kOutOfMemory, [&](const Call& call) {
    return call.tracing != Tracing::kOff && ++traced <= 2;
  });
  EXPECT_TRUE(Passed(check));
  EXPECT_GT(check.own_answer_share, 0.99);
}

TEST(OwnKernel, TakesAKernelThatStopsAnsweringAtAllForOneThatRaises) {
  bool broken = false;
  const Check check = FailingWhen(
      Fault::kRaised, [&](const Call& call) { return broken |= call.tracing != Tracing::kOff; });
  EXPECT_TRUE(FailedWith(check, Kind::kException));
}

}  // namespace
}  // namespace assay::verify
