#include "gpu_worker/runner/remote_kernel.h"

#include <c10/util/StringUtil.h>

#include "gpu_worker/runner/wire.h"

namespace assay::runner {
namespace {

using Cause = ipc::ChannelError::Cause;
using verify::Fault;
using verify::Reply;
using verify::Stage;

constexpr size_t kMaxReplyBytes = size_t{4} << 20;
// Our own time: CUDA contexts queue when many start at once.
constexpr double kStartSeconds = 180;
// A process whose channel has closed is dying, and its own ending says more than "stopped".
constexpr double kDyingSeconds = 10;
// Lets an interpreter that is merely slow say so first.
constexpr double kInterpreterGraceSeconds = 2;

}  // namespace

RemoteKernel::RemoteKernel(CandidateLauncher& launcher, Options options)
    : launcher_(launcher), options_(std::move(options)) {
  Launch();
}

void RemoteKernel::Launch() {
  channel_ = ipc::Channel(launcher_.Start(), kMaxReplyBytes);
  channel_.RefuseDescriptors();
}

bool RemoteKernel::Connect(SharedWindow window) {
  window_ = std::move(window);
  return Greet();
}

bool RemoteKernel::Greet() {
  try {
    channel_.Send(
        {{"window_bytes", window_->bytes().numel()}, {"timeout_seconds", options_.timeout_seconds}},
        {window_->handle()});
    const ipc::Json watching =
        channel_.Receive(ipc::After(kStartSeconds)).body["watching_launches"];
    if (!watching.is_boolean()) throw ipc::ChannelError(Cause::kMalformed, "not a greeting");
    state_ = State::kReady;
    return watching.get<bool>();
  } catch (const ipc::ChannelError&) {
    const sandbox::Ending ending = End(kDyingSeconds);
    throw std::runtime_error("the candidate's sandbox " + ending.how +
                             " before it was ready: " + ending.last_output);
  }
}

sandbox::Ending RemoteKernel::End(double grace_seconds) {
  state_ = State::kGone;
  sandbox::Ending ending = launcher_.End(grace_seconds);
  if (ending.our_fault) throw std::runtime_error("the candidate's sandbox " + ending.how);
  return ending;
}

std::string RemoteKernel::Finish() { return state_ == State::kGone ? "" : End(0).last_output; }

Reply RemoteKernel::Build(const verify::Setup& setup, int64_t max_bytes) {
  return AskLoaded("build", {.setup = setup, .max_output_bytes = max_bytes}, Stage::kBuild);
}

Reply RemoteKernel::Run(const verify::Call& call) { return AskLoaded("run", call, Stage::kCall); }

Reply RemoteKernel::AskLoaded(const char* request, const verify::Call& call, Stage stage) {
  if (state_ == State::kGone) {
    Launch();
    Greet();
  }
  if (state_ == State::kReady) {
    Reply loaded = Ask("load", {{{"source", options_.source}}}, Stage::kLoad, 0);
    if (!loaded.ok()) return loaded;
    state_ = State::kLoaded;
  }
  return Ask(request, Pack(call), stage, call.max_output_bytes);
}

Reply RemoteKernel::Ask(const char* request, Parcel parcel, Stage stage, int64_t max_bytes) {
  const double grace = window_->bytes().is_cpu() ? kInterpreterGraceSeconds : 0;
  TensorPipe pipe(channel_, window_->bytes(), options_.timeout_seconds + grace);
  parcel.header["request"] = request;
  try {
    pipe.Send(parcel);
    Reply reply = UnpackReply(pipe.Receive(max_bytes));
    if (reply.stage == Stage::kTask) reply.stage = stage;
    if (reply.fault == Fault::kUnsupported && !options_.may_be_unsupported)
      reply.fault = Fault::kRaised;
    if (reply.fault == Fault::kCrashed) reply.last_output = End(0).last_output;
    return reply;
  } catch (const ipc::ChannelError& error) {
    const sandbox::Ending ending = End(error.cause == Cause::kClosed ? kDyingSeconds : 0);
    Reply reply{.fault = Fault::kCrashed, .stage = stage, .last_output = ending.last_output};
    if (error.cause == Cause::kTimedOut) {
      reply.fault = Fault::kTimedOut;
      reply.error = c10::str("no answer within ", options_.timeout_seconds, " s");
    } else if (ending.exit_status == kExitWithoutDeviceMemory && window_->bytes().is_cuda()) {
      reply.fault = Fault::kOutOfMemory;
      reply.error = "there was no room for the inputs";
    } else if (error.cause == Cause::kClosed) {
      reply.error = "its process " + ending.how;
    } else {
      reply.error = c10::str("its process sent a malformed reply: ", error.what());
    }
    return reply;
  }
}

}  // namespace assay::runner
