#include "gpu_worker/runner/remote_timer.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/randn.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/socket.h>

#include <thread>

#include "assay/verify/local_kernel.h"
#include "gpu_worker/runner/candidate_server.h"
#include "gpu_worker/runner/wire.h"

namespace assay::runner {
namespace {

using ipc::Json;
using testing::HasSubstr;
using verify::Round;
using Function =
    std::function<std::vector<at::Tensor>(const at::Tensor& x, const at::Tensor& weight)>;

class WeightedModule : public verify::Module {
 public:
  explicit WeightedModule(Function function) : function_(std::move(function)) {}

  std::vector<verify::Weight> Weights() override { return {{.name = "weight", .value = weight_}}; }
  std::vector<at::Tensor> Forward(const verify::Arguments& inputs, uint64_t /*state*/) override {
    return function_(inputs.tensors.at(0), weight_);
  }

 private:
  Function function_;
  at::Tensor weight_ = at::randn({1});
};

class ServedKernel : public LoadableKernel {
 public:
  explicit ServedKernel(const Function& function)
      : local_(
            [function](const verify::Setup&) { return std::make_unique<WeightedModule>(function); },
            at::kCPU) {}

  verify::Reply Load(const Program& /*program*/, double /*timeout*/) override { return {}; }
  verify::Reply Build(const verify::Setup& setup, int64_t bytes) override {
    return local_.Build(setup, bytes);
  }
  verify::Reply Run(const verify::Call& call) override {
    verify::Reply reply = local_.Run(call);
    reply.made_streams = makes_streams;
    return reply;
  }
  verify::Reply RunEach(const verify::Call& call, const std::vector<verify::Arguments>& inputs,
                        bool /*in_pool*/, const std::function<void()>& await_start) override {
    return local_.RunEach(call, inputs, await_start);
  }

  bool makes_streams = false;

 private:
  verify::LocalKernel local_;
};

// Runs the other end on a thread.
class ThreadLauncher : public CandidateLauncher {
 public:
  explicit ThreadLauncher(std::function<void(ipc::Channel&)> serve) : serve_(std::move(serve)) {}

  ipc::Descriptor Start(ipc::CandidateMode mode) override {
    modes.push_back(mode);
    auto [ours, theirs] = ipc::Channel::Pair();
    ours_ = std::move(ours);
    thread_ = std::jthread([this, channel = std::move(theirs)]() mutable { serve_(channel); });
    return ipc::Descriptor(dup(ours_.descriptor()));
  }
  sandbox::Ending End(double /*grace_seconds*/) override {
    shutdown(ours_.descriptor(), SHUT_RDWR);
    thread_.join();
    return {.how = "ended"};
  }

  std::vector<ipc::CandidateMode> modes;

 private:
  std::function<void(ipc::Channel&)> serve_;
  ipc::Channel ours_;
  std::jthread thread_;
};

ThreadLauncher Serving(const Function& function, bool makes_streams = false) {
  return ThreadLauncher([=](ipc::Channel& channel) {
    ServedKernel kernel(function);
    kernel.makes_streams = makes_streams;
    ServeCandidate(channel, at::kCPU, kernel);
  });
}

constexpr verify::RoundSize kSize{.most_calls = 3, .input_bytes = 240, .output_bytes = 500};
const RemoteKernel::Options kOptions{.timeout_seconds = 30};

Round RoundOn(const std::vector<at::Tensor>& inputs, Round::Kind kind = Round::Kind::kTimed) {
  return {kind, {}, static_cast<int>(inputs.size()), [inputs](int call) {
            return verify::Arguments{{inputs[call]}};
          }};
}

TEST(RemoteTimer, BringsBackEachCallsOutputsWhateverTheirLayout) {
  const Function function = [](const at::Tensor& x, const at::Tensor&) {
    return std::vector{x * 2, x.permute({2, 0, 1}), x.sum(),
                       x > 0, x.slice(2, 0, 5, 2),  x.narrow(0, 0, 0)};
  };
  ThreadLauncher launcher = Serving(function);
  RemoteTimer timer(launcher, kOptions, {}, at::kCPU, kSize);
  const std::vector inputs{at::randn({3, 4, 5}), at::randn({3, 4, 5}),
                           at::randn({5, 4, 3}).transpose(0, 2)};
  for (const Round::Kind kind : {Round::Kind::kWarmUp, Round::Kind::kTimed, Round::Kind::kIdle}) {
    const verify::Lap lap = timer.Time(RoundOn(inputs, kind));
    ASSERT_TRUE(lap.reply.ok()) << lap.reply.error;
    EXPECT_GT(lap.seconds, 0);
    ASSERT_EQ(lap.reply.outputs.size(), 18);
    for (size_t i = 0; i < lap.reply.outputs.size(); ++i) {
      EXPECT_TRUE(lap.reply.outputs[i].value.equal(function(inputs[i / 6], {})[i % 6])) << i;
    }
  }
}

TEST(RemoteTimer, AnIdleRoundMakesNoCall) {
  int calls = 0;
  ThreadLauncher launcher = Serving([&](const at::Tensor& x, const at::Tensor&) {
    ++calls;
    return std::vector{x + 1};
  });
  {
    RemoteTimer timer(launcher, kOptions, {}, at::kCPU, kSize);
    timer.Time(RoundOn({at::randn({4}), at::randn({4})}));
    timer.Time(RoundOn({at::randn({4}), at::randn({4})}, Round::Kind::kIdle));
  }
  EXPECT_EQ(calls, 2);
}

TEST(RemoteTimer, PassesOnWhatTheModuleRaises) {
  ThreadLauncher launcher =
      Serving([](const at::Tensor& x, const at::Tensor&) { return std::vector{x.view({7})}; });
  RemoteTimer timer(launcher, kOptions, {}, at::kCPU, kSize);
  const verify::Reply reply = timer.Time(RoundOn({at::randn({4})})).reply;
  EXPECT_TRUE(reply.raised());
  EXPECT_THAT(reply.error, HasSubstr("[7]"));
}

// Plays the other end by hand, and describes one output as given.
verify::Reply Forged(const Json& placed, bool* saw_inputs_early = nullptr) {
  ThreadLauncher launcher([&](ipc::Channel& channel) {
    ipc::Message greeting = channel.Receive();
    const SharedWindow window = SharedWindow::Open(at::kCPU, std::move(greeting.descriptors.at(0)),
                                                   greeting.body.at("window_bytes"));
    channel.Send({{"watching_launches", false}});
    TensorPipe pipe(channel, window.pipe_bytes(), 0);
    pipe.Receive();
    pipe.Send(Pack(verify::Reply()));
    pipe.Receive();
    if (saw_inputs_early != nullptr) *saw_inputs_early = window.bytes().any().item<bool>();
    pipe.Send({{{"armed", true}}});
    pipe.Receive();
    Parcel answer = Pack(verify::Reply());
    answer.header["placed"] = Json::array({placed});
    pipe.Send(answer);
  });
  return RemoteTimer(launcher, kOptions, {}, at::kCPU, kSize).Time(RoundOn({at::randn({4})})).reply;
}

const Json kHonest{{"dtype", "Float"}, {"shape", {2, 3}}, {"order", {1, 0}}, {"offset", 0}};

TEST(RemoteTimer, ShowsNoInputBeforeTheClockStarts) {
  bool saw_inputs_early = true;
  EXPECT_TRUE(Forged(kHonest, &saw_inputs_early).ok());
  EXPECT_FALSE(saw_inputs_early);
}

TEST(RemoteTimer, RefusesForgedOutputs) {
  for (const Json& change :
       {Json{{"offset", -1}}, Json{{"offset", INT64_MAX}}, Json{{"offset", 0.5}},
        Json{{"order", {0, 0}}}, Json{{"order", {0, 2}}}, Json{{"order", {0}}},
        Json{{"shape", {1 << 20, 2}}}, Json{{"shape", {-2, 3}}}, Json{{"dtype", 3}}}) {
    Json forged = kHonest;
    forged.update(change);
    EXPECT_THAT(Forged(forged).error, HasSubstr("malformed")) << change;
  }
}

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
              testing::ElementsAre(ipc::CandidateMode::kOneStream, ipc::CandidateMode::kStreams));
}

}  // namespace
}  // namespace assay::runner
