#include "gpu_worker/judge/remote/remote_timer.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "gpu_worker/judge/remote/served_kernel.h"
#include "gpu_worker/wire/tensors/packing.h"

namespace assay::runner {
namespace {

using testing::HasSubstr;
using verify::Round;
using wire::Json;

constexpr verify::RoundSize kSize{.most_calls = 3, .input_bytes = 240, .output_bytes = 500};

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
  ThreadLauncher launcher([&](wire::Channel& channel) {
    wire::Message greeting = channel.Receive();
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

}  // namespace
}  // namespace assay::runner
