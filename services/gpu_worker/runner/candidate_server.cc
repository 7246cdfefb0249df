#include "gpu_worker/runner/candidate_server.h"

#include "assay/verify/local_kernel.h"
#include "gpu_worker/runner/launch_watch.h"
#include "gpu_worker/runner/shared_window.h"
#include "gpu_worker/runner/wire.h"

namespace assay::runner {

void ServeCandidate(ipc::Channel& channel, at::Device device, LoadableKernel& kernel) {
  try {
    const bool watching = device.is_cuda() && WatchLaunches();
    ipc::Message greeting = channel.Receive();
    const SharedWindow window = SharedWindow::Open(device, std::move(greeting.descriptors.at(0)),
                                                   greeting.body.at("window_bytes"));
    channel.Send({{"watching_launches", watching}});

    TensorPipe pipe(channel, window.bytes(), 0);
    for (;;) {
      const Parcel parcel = pipe.Receive();
      const std::string request = parcel.header.at("request");
      if (request == "load") {
        pipe.Send(
            Pack(kernel.Load(parcel.header.at("source"), greeting.body.at("timeout_seconds"))));
        continue;
      }
      const verify::Call call = UnpackCall(parcel);
      const verify::Reply reply =
          request == "build" ? kernel.Build(call.setup, call.max_output_bytes) : kernel.Run(call);
      pipe.Send(Pack(reply), call.max_output_bytes);
    }
  } catch (const ipc::ChannelError& error) {
    if (error.cause != ipc::ChannelError::Cause::kClosed) throw;
  } catch (const c10::Error& error) {
    if (verify::IsOutOfMemory(error)) _exit(kExitWithoutDeviceMemory);
    throw;
  }
}

}  // namespace assay::runner
