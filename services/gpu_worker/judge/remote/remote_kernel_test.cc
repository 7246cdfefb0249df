#include <ATen/ops/zeros.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <latch>
#include <random>

#include "gpu_worker/judge/remote/served_kernel.h"

namespace assay::runner {
namespace {

TEST(RemoteKernel, SendsWeightsAgainOnlyIfTheyDifferOrTheProcessIsNew) {
  ThreadLauncher launcher = Serving(
      [](const at::Tensor&, const at::Tensor& weight) { return std::vector{weight.add_(1)}; });
  RemoteKernel kernel(launcher, kOptions);
  kernel.Connect(SharedWindow::Create(at::kCPU, 4096));
  const auto answer = [&](const at::Tensor& weight) {
    return kernel.Run({.inputs = {{weight}}, .weights = {{.name = "weight", .value = weight}}})
        .outputs.at(0)
        .value;
  };
  const at::Tensor both = at::randn({2});
  for (const int place : {0, 0, 1, 0})
    EXPECT_TRUE(answer(both.narrow(0, place, 1)).equal(both.narrow(0, place, 1) + 1));
  EXPECT_TRUE(
      kernel.Request("run", {.weights = {{.name = "weight", .value = both.narrow(0, 0, 1)}}})
          .tensors.empty());
  kernel.Finish();
  EXPECT_TRUE(answer(both.narrow(0, 0, 1)).equal(both.narrow(0, 0, 1) + 1));
  kernel.Finish();
}

TEST(RemoteKernel, StartsACandidateThatMakesStreamsAgainWithQueuesForThem) {
  ThreadLauncher launcher =
      Serving([](const at::Tensor& x, const at::Tensor&) { return std::vector{x + 1}; },
              /*makes_streams=*/true);
  RemoteKernel kernel(launcher, kOptions);
  kernel.Connect(SharedWindow::Create(at::kCPU, 4096));
  for (int call = 0; call < 2; ++call) EXPECT_TRUE(kernel.Run({.inputs = {{at::randn({2})}}}).ok());
  kernel.Finish();
  EXPECT_THAT(launcher.modes,
              testing::ElementsAre(wire::CandidateMode::kOneStream, wire::CandidateMode::kStreams));
}

// Its candidate answers only once the judge has asked for its standing so many times.
struct CrowdedLauncher : ThreadLauncher {
  static constexpr int kTicks = 6;

  explicit CrowdedLauncher(wire::Standing step)
      : ThreadLauncher([this](wire::Channel& channel) {
          ServedKernel kernel([this](const at::Tensor& x, const at::Tensor&) {
            waited.wait();
            return std::vector{x};
          });
          ServeCandidate(channel, at::kCPU, kernel);
        }),
        each_tick(step) {}

  wire::Standing AskStanding() override {
    if (++ticks == kTicks) waited.count_down();
    return {.paused_seconds = ticks * each_tick.paused_seconds, .long_calls = each_tick.long_calls};
  }
  void PauseOthers(bool /*to_measure*/) override {
    had_last_chance = true;
    if (std::exchange(ticks, kTicks) < kTicks) waited.count_down();
  }

  wire::Standing each_tick;
  std::latch waited{1};
  int ticks = 0;
  bool had_last_chance = false;
};

TEST(RemoteKernel, ChargesACallOnlyForItsShareOfTheDevice) {
  const auto loses_patience = [](wire::Standing each_tick) {
    CrowdedLauncher launcher(each_tick);
    RemoteKernel kernel(launcher, kOptions);
    kernel.Connect(SharedWindow::Create(at::kCPU, 4096));
    EXPECT_TRUE(kernel.Run({.inputs = {{at::zeros({1})}}, .patience_seconds = 0.25}).ok());
    kernel.Finish();
    return launcher.had_last_chance;
  };
  EXPECT_TRUE(loses_patience({}));
  EXPECT_FALSE(loses_patience({.long_calls = 1000}));
  EXPECT_FALSE(loses_patience({.paused_seconds = 0.1}));
}

// Its job is paused by another during each call that is not made with the others paused.
struct InterruptedLauncher : ThreadLauncher {
  InterruptedLauncher()
      : ThreadLauncher([this](wire::Channel& channel) {
          ServedKernel kernel([this](const at::Tensor& x, const at::Tensor&) {
            pauses += others_paused ? 0 : 2;
            return std::vector{x + (others_paused ? 1 : 0)};
          });
          ServeCandidate(channel, at::kCPU, kernel);
        }) {}

  wire::Standing AskStanding() override { return {.pauses = pauses}; }
  void PauseOthers(bool /*to_measure*/) override { others_paused = true; }
  bool ResumeOthers(bool /*in_vain*/) override { return others_paused.exchange(false); }

  std::atomic<int64_t> pauses = 0;
  std::atomic<bool> others_paused = false;
};

TEST(RemoteKernel, RepeatsAnInterruptedCallOnlyIfItGoesByTheClock) {
  InterruptedLauncher launcher;
  RemoteKernel kernel(launcher, kOptions);
  kernel.Connect(SharedWindow::Create(at::kCPU, 4096));
  verify::Call call{.inputs = {{at::zeros({1})}}};
  EXPECT_EQ(kernel.Run(call).outputs.at(0).value.item<float>(), 0);
  call.circumstances.timing = verify::Timing::kInputsLate;
  EXPECT_EQ(kernel.Run(call).outputs.at(0).value.item<float>(), 1);
  EXPECT_FALSE(launcher.others_paused);
  kernel.Finish();
}

TEST(RemoteKernel, AnswersRightWhateverWasAnticipated) {
  ThreadLauncher launcher = Serving(
      [](const at::Tensor& x, const at::Tensor& weight) { return std::vector{x * weight}; });
  RemoteKernel kernel(launcher, kOptions);
  kernel.Connect(SharedWindow::Create(at::kCPU, 4096));
  // Two fit the window, and one must cross in turns.
  const std::vector inputs{at::randn({8}), at::randn({8}), at::randn({2000})};
  const std::vector weights{at::randn({1}), at::randn({1})};
  std::mt19937 random(1);
  const auto any_call = [&] {
    return verify::Call{.inputs = {{inputs[random() % inputs.size()]}},
                        .weights = {{.name = "weight", .value = weights[random() % 2]}}};
  };
  for (int step = 0; step < 400; ++step) {
    const verify::Call call = any_call();
    if (random() % 4 != 0) kernel.Anticipate(random() % 3 == 0 ? any_call() : call);
    if (random() % 8 == 0) kernel.Build({}, kAnySize);
    if (random() % 16 == 0) kernel.Finish();
    if (random() % 3 == 0) kernel.Begin(call);
    const verify::Reply reply = kernel.Run(call);
    ASSERT_TRUE(reply.ok()) << step << reply.error;
    ASSERT_TRUE(reply.outputs.at(0).value.equal(call.inputs.tensors[0] * call.weights[0].value))
        << step;
  }
  kernel.Finish();
}

TEST(RemoteKernel, ACallThatWasBegunIsMadeOnceAndBeforeItsAnswerIsAskedFor) {
  std::latch called(1);
  int calls = 0;
  ThreadLauncher launcher = Serving([&](const at::Tensor& x, const at::Tensor&) {
    if (++calls == 1) called.count_down();
    return std::vector{x + 1};
  });
  RemoteKernel kernel(launcher, kOptions);
  kernel.Connect(SharedWindow::Create(at::kCPU, 4096));
  ASSERT_TRUE(kernel.Build({}, kAnySize).ok());
  const verify::Call call{.inputs = {{at::randn({2})}}};
  kernel.Begin(call);
  called.wait();
  EXPECT_TRUE(kernel.Run(call).ok());
  kernel.Finish();
  EXPECT_EQ(calls, 1);
}

TEST(RemoteKernel, AProcessThatIsGoneWhenACallIsBegunHasCrashedInThatCall) {
  ThreadLauncher launcher =
      Serving([](const at::Tensor& x, const at::Tensor&) { return std::vector{x + 1}; });
  RemoteKernel kernel(launcher, kOptions);
  kernel.Connect(SharedWindow::Create(at::kCPU, 4096));
  ASSERT_TRUE(kernel.Build({}, kAnySize).ok());
  launcher.HangUp();
  const verify::Call call{.inputs = {{at::randn({2})}}};
  kernel.Begin(call);
  EXPECT_EQ(kernel.Run(call).fault, verify::Fault::kCrashed);
  EXPECT_TRUE(kernel.Run(call).ok());
  kernel.Finish();
}

}  // namespace
}  // namespace assay::runner
