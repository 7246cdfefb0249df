#include "gpu_worker/candidate/candidate_server.h"

#include "assay/verify/local_kernel.h"
#include "gpu_worker/candidate/launch_watch.h"
#include "gpu_worker/candidate/round_server.h"
#include "gpu_worker/wire/excuses.h"
#include "gpu_worker/wire/tensors/packing.h"
#include "gpu_worker/wire/tensors/shared_window.h"

namespace assay::runner {
namespace {

std::optional<wire::Excuses> excuses;

class Server {
 public:
  Server(wire::Channel& channel, const SharedWindow& window, LoadableKernel& kernel,
         double timeout_seconds)
      : device_(window.bytes().device()),
        pipe_(channel, window.pipe_bytes(), 0),
        kernel_(kernel),
        rounds_(window.bytes(), kernel),
        timeout_seconds_(timeout_seconds) {}

  void AnswerOne() {
    const Parcel parcel = pipe_.Receive();
    const std::string request = parcel.header.at("request");
    if (const double share = parcel.header.at("memory_share"); share != memory_share_)
      kernel_.LimitMemory(memory_share_ = share);
    if (request == "load")
      return pipe_.Send(Pack(kernel_.Load(parcel.header.at("program"), timeout_seconds_)));
    verify::Call call = UnpackCall(parcel);
    if (parcel.header.at("same_weights")) call.weights = weights_;
    if (!call.weights.empty()) weights_ = call.weights;
    if (request == "round") return rounds_.Answer(parcel.header, call, pipe_);
    call.may_return_early = true;
    const verify::Reply reply =
        request == "build" ? kernel_.Build(call.setup, call.max_output_bytes) : kernel_.Run(call);
    SendOnceDone(reply, call.max_output_bytes);
  }

 private:
  // The pipe waits for the device before it says anything of tensors.
  void SendOnceDone(const verify::Reply& reply, int64_t max_bytes) {
    try {
      const bool sends_data =
          !reply.outputs.empty() && std::cmp_less_equal(reply.outputs[0].value.nbytes(), max_bytes);
      if (reply.ok() && !sends_data) verify::Await(device_);
      pipe_.Send(Pack(reply), max_bytes);
    } catch (const c10::Error& error) {
      if (verify::IsOutOfMemory(error)) throw;
      pipe_.Send(Pack(verify::Reply{.fault = verify::Fault::kCrashed,
                                    .error = error.what_without_backtrace(),
                                    .tuning = reply.tuning,
                                    .stray_load = reply.stray_load,
                                    .made_streams = reply.made_streams}));
    }
  }

  const at::Device device_;
  TensorPipe pipe_;
  LoadableKernel& kernel_;
  RoundServer rounds_;
  const double timeout_seconds_;
  double memory_share_ = 1;
  // The last that were sent.
  std::vector<verify::Weight> weights_;
};

}  // namespace

void GiveExcuse(uint64_t number) {
  if (excuses) excuses->Give(number);
}

void ServeCandidate(wire::Channel& channel, at::Device device, LoadableKernel& kernel) {
  try {
    wire::Message greeting = channel.Receive();
    const SharedWindow window = SharedWindow::Open(device, std::move(greeting.descriptors.at(0)),
                                                   greeting.body.at("window_bytes"));
    excuses.emplace(std::move(greeting.descriptors.at(1)));
    channel.Send({{"watching_launches", IsWatchingLaunches()}});
    Server server(channel, window, kernel, greeting.body.at("timeout_seconds"));
    for (;;) {
      server.AnswerOne();
      verify::GiveBackIdleMemory(device);
    }
  } catch (const wire::ChannelError& error) {
    if (error.cause != wire::ChannelError::Cause::kClosed) throw;
  } catch (const c10::Error& error) {
    if (verify::IsOutOfMemory(error)) _exit(kExitWithoutDeviceMemory);
    throw;
  }
}

}  // namespace assay::runner
