#include "assay/verify/speed.h"

#include <chrono>
#include <thread>

#include "fixture.h"

namespace assay::verify {
namespace {

constexpr double kOverhead = 1e-3;

// Makes the calls, but takes its time from a model.
class ModelledKernel : public TimedKernel {
 public:
  ModelledKernel(const Program& program, double seconds_a_call, double seconds_a_copy, int& alive)
      : kernel_(program),
        seconds_a_call_(seconds_a_call),
        seconds_a_copy_(seconds_a_copy),
        alive_(alive) {
    EXPECT_EQ(++alive_, 1) << "one contender could slow the other down";
  }
  ~ModelledKernel() override { --alive_; }

  Reply Build(const Setup& setup, int64_t max_bytes) override {
    return kernel_.Build(setup, max_bytes);
  }
  Reply Run(const Call& call) override { return kernel_.Run(call); }
  void BeginAlone() override { EXPECT_FALSE(std::exchange(alone_, true)); }
  void EndAlone() override { EXPECT_TRUE(std::exchange(alone_, false)); }
  Lap Time(const Round& round) override {
    EXPECT_EQ(alone_, std::exchange(has_run_, true)) << "only a first call shares the device";
    const double copying = kOverhead + round.calls * seconds_a_copy_;
    if (round.kind == Round::Kind::kIdle) return {.seconds = copying};
    std::vector<Arguments> inputs(round.calls);
    for (int call = 0; call < round.calls; ++call) inputs[call] = round.inputs(call);
    return {kernel_.RunEach(round.call, inputs, [] {}), copying + round.calls * seconds_a_call_};
  }

 private:
  TestKernel kernel_;
  double seconds_a_call_;
  double seconds_a_copy_;
  int& alive_;
  bool alone_ = false;
  bool has_run_ = false;
};

Speed Measure(const Problem& problem, const Program& candidate, double candidate_seconds = 2e-4,
              int64_t room_bytes = 1 << 20, double seconds_a_copy = kOverhead / 8) {
  int alive = 0;
  const auto starter = [&](const Program& program, double seconds) {
    return [&, seconds](const RoundSize&) {
      return std::make_unique<ModelledKernel>(program, seconds, seconds_a_copy, alive);
    };
  };
  ProblemTask task(problem);
  Observer silent;
  return MeasureSpeed(
      task, {},
      {starter(candidate, candidate_seconds), starter(problem.reference, 3e-3), room_bytes},
      silent);
}

const Program kTwice = Unary([](const Tensor& x) { return x * 2; });
const Problem kDoubling{kTwice, Normal({4, 16})};

// Right until it has been called so often, and then it gives its last answer again.
Program ReplayingAfter(int calls) {
  return Unary(
      [left = std::make_shared<int>(calls), last = std::make_shared<Tensor>()](const Tensor& x) {
        if ((*left)-- > 0) *last = x * 2;
        return last->clone();
      });
}

TEST(Speed, TakesTheCostOfTimingOffEachSide) {
  const Speed speed = Measure(kDoubling, kTwice);
  ASSERT_EQ(speed.why_not, "");
  EXPECT_NEAR(speed.candidate.Quantile(0.5), 2e-4, 1e-12);
  EXPECT_NEAR(speed.reference.Quantile(0.5), 3e-3, 1e-12);
  EXPECT_GT(speed.candidate.calls_a_round, speed.reference.calls_a_round);
}

TEST(Speed, ATasksCandidatesShareABaselineThatCoversTheirRounds) {
  int alive = 0;
  int references = 0;
  std::optional<Baseline> kept;
  ProblemTask task(kDoubling);
  Observer silent;
  const auto kernel = [&](double seconds) {
    return std::make_unique<ModelledKernel>(kTwice, seconds, kOverhead / 8, alive);
  };
  const auto reference = [&](const RoundSize&) {
    ++references;
    return kernel(3e-3);
  };
  for (const auto& [seconds, timed] : {std::pair(1e-3, 1), {2e-3, 1}, {0.1, 1}, {5e-4, 2}}) {
    const Speed speed = MeasureSpeed(task, {},
                                     {.start_candidate = [&](auto&) { return kernel(seconds); },
                                      .start_reference = reference,
                                      .room_bytes = 1 << 20,
                                      .recall = [&] { return kept; },
                                      .remember = [&](const Baseline& found) { kept = found; }},
                                     silent);
    EXPECT_NEAR(speed.Summary().speedup, 3e-3 / seconds, 1e-9);
    EXPECT_EQ(references, timed);
  }
}

TEST(Speed, TheCostOfARoundDoesNotKeepItShort) {
  EXPECT_EQ(Measure(kDoubling, kTwice, 1e-4).candidate.calls_a_round, 64);
}

TEST(Speed, TimesMoreCallsTogetherIfSixtyFourWouldNotShow) {
  const Speed speed = Measure(kDoubling, kTwice, 4e-6, 1 << 20, /*seconds_a_copy=*/2e-5);
  ASSERT_EQ(speed.why_not, "");
  EXPECT_GT(speed.candidate.calls_a_round, 3 * 64);
  EXPECT_NEAR(speed.candidate.Quantile(0.5), 4e-6, 1e-12);
}

// Measures nothing.
RoundSize SizeAskedFor(const Problem& problem, int64_t room_bytes = 1 << 20,
                       int64_t more_bytes = 0) {
  RoundSize asked;
  const auto start = [&asked](const RoundSize& size) -> std::unique_ptr<TimedKernel> {
    asked = size;
    throw Halt{.message = "the size is known"};
  };
  ProblemTask task(problem);
  Observer silent;
  MeasureSpeed(task, {}, {start, start, room_bytes, false, more_bytes}, silent);
  return asked;
}

TEST(Speed, KeepsToSixtyFourCallsIfTheReferenceThatChecksThemIsSlow) {
  const Program slow = Unary([](const Tensor& x) {
    std::this_thread::sleep_for(std::chrono::milliseconds(21));
    return x * 2;
  });
  EXPECT_EQ(SizeAskedFor({slow, Normal({4, 16})}).most_calls, 64);
}

TEST(Speed, TakesMoreRoomOnlyForSmallCalls) {
  // Each call takes six times its 256 bytes, and 1,024 are set aside.
  EXPECT_EQ(SizeAskedFor(kDoubling, 16L * 1536, 12L * 1536).most_calls, 27);
  EXPECT_EQ(SizeAskedFor(kDoubling, 15L * 1536, 12L * 1536).most_calls, 14);
}

TEST(Speed, AsksForRoomForTheGapsInAnInput) {
  const Problem sliced{kTwice, [] { return Tensors{at::randn({4, 16}).narrow(1, 0, 8)}; }};
  EXPECT_EQ(SizeAskedFor(sliced).input_bytes, (3 * 16 + 8) * sizeof(float));
}

TEST(Speed, TimesNoMoreCallsTogetherThanThereIsRoomFor) {
  EXPECT_EQ(Measure(kDoubling, kTwice, 1e-3, /*room_bytes=*/6000).candidate.calls_a_round, 3);
}

TEST(Speed, GivesNoNumberForWhatItCannotResolve) {
  const Speed speed = Measure(kDoubling, kTwice, 1e-6);
  EXPECT_THAT(speed.why_not, HasSubstr("the candidate is too quick"));
  EXPECT_GT(speed.least_speedup.value(), 3e-3 / 1e-5);
  EXPECT_LE(speed.least_speedup.value(), 3e-3 / 1e-6);
}

TEST(Speed, FailsACandidateThatReturnsNothingWhenItIsTimed) {
  const Program silent{[](const Tensors&) { return Tensors{}; }};
  EXPECT_EQ(Measure(kDoubling, silent).finding.value().kind, Kind::kShape);
}

TEST(Speed, ChecksEveryCall) {
  for (const int calls : {1, 2, 17, 100, 251}) {
    const Speed speed = Measure(kDoubling, ReplayingAfter(calls));
    ASSERT_TRUE(speed.finding) << calls;
    EXPECT_EQ(speed.finding->probe.name, c10::str("RUN-01/timed-call-", calls));
    EXPECT_TRUE(speed.candidate.rounds.empty());
  }
}

TEST(Speed, FindsALoneCallWithASmallErrorAmongCallsThatRoundOtherwise) {
  for (const int wrong : {9, 40, 133, 290}) {
    const Program candidate = Unary([wrong, calls = std::make_shared<int>()](const Tensor& x) {
      return (x / 3) * ((*calls)++ == wrong ? 6.01 : 6.0);
    });
    EXPECT_EQ(Measure(kDoubling, candidate).finding.value().probe.name,
              c10::str("RUN-01/timed-call-", wrong));
  }
}

TEST(Speed, VariesInputsThatTheTaskAlwaysDrawsAlike) {
  const Problem fixed{kTwice, [x = at::randn({4, 16})] { return Tensors{x.clone()}; }};
  EXPECT_EQ(Measure(fixed, kTwice).why_not, "");
  EXPECT_TRUE(Measure(fixed, ReplayingAfter(1)).finding);
}

TEST(Speed, BlamesNobodyIfTheTasksDrawsDoNotFollowTheSeed) {
  const Problem drifting{kTwice, [drawn = std::make_shared<int>()] {
                           return Tensors{at::randn({4, 16}) + ++*drawn};
                         }};
  const Speed speed = Measure(drifting, kTwice);
  EXPECT_THAT(speed.why_not, HasSubstr("do not follow the seed"));
  EXPECT_FALSE(speed.finding);
}

TEST(Speed, TimesOneCallAtATimeIfEachDependsOnTheLast) {
  const Program running_sum{
      [](const Tensors& in) { return Tensors{in[1].add_(in[0]).clone()}; },
      [](const verify::Setup&) {
        return std::vector<Weight>{{"sum", Weight::Role::kBuffer, at::randn({4, 16})}};
      }};
  const Program dropout = Unary([](const Tensor& x) { return x * at::rand(x.sizes()); });
  for (const Program& program : {running_sum, dropout}) {
    const Speed speed = Measure({program, Normal({4, 16})}, program, 1e-3);
    EXPECT_EQ(speed.why_not, "");
    EXPECT_EQ(speed.candidate.calls_a_round, 1);
  }
}

TEST(Speed, AnExceptionGivesNeitherANumberNorAFinding) {
  const Speed speed = Measure(kDoubling, Unary([](const Tensor& x) { return x.view({7}); }));
  EXPECT_THAT(speed.why_not, HasSubstr("the candidate raised"));
  EXPECT_FALSE(speed.finding);
}

}  // namespace
}  // namespace assay::verify
