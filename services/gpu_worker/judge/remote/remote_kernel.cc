#include "gpu_worker/judge/remote/remote_kernel.h"

#include <c10/util/StringUtil.h>

#include "base/lacking.h"
#include "gpu_worker/wire/tensors/packing.h"

namespace assay::runner {
namespace {

using Cause = wire::ChannelError::Cause;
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
// To take a reply that may have been ready for long.
constexpr double kLeastPatienceSeconds = 0.1;

// Waits are counted in these, so that a pause of this job's processes costs it only one.
constexpr double kTickSeconds = 0.1;
// Other jobs may be why a call is slow, so it gets this much more while they are paused.
constexpr double kLastChanceSeconds = 2;
// Busy neighbours whose calls are short may have left it next to nothing of its time.
constexpr double kCrowdedLastChanceSeconds = 6;
// Loading or building may take so many times what the task took before the first request.
constexpr double kStartSlowdown = 10;
// A candidate's temporaries are not in the estimate of what its job needs.
constexpr double kLeastMemoryShare = 1.0 / 8;

struct Hung : wire::ChannelError {
  explicit Hung(double seconds)
      : ChannelError(Cause::kTimedOut, c10::str("no answer within ", std::lround(seconds),
                                                " s, apart from compiling")) {}
};

// These find a fault only if nothing holds the candidate's process up at the wrong moment.
bool GoesByTheClock(const verify::Call& call) {
  return call.circumstances.timing != verify::Timing::kSettled ||
         call.circumstances.rehearsal.calls > 1;
}

// The verifier never changes a call's tensors in place.
bool AreSameTensors(const at::Tensor& one, const at::Tensor& other) {
  return one.const_data_ptr() == other.const_data_ptr() && one.dtype() == other.dtype() &&
         one.sizes() == other.sizes() && one.strides() == other.strides();
}

bool AreSameWeights(const verify::Weight& left, const verify::Weight& right) {
  return left.name == right.name && left.role == right.role && left.watched == right.watched &&
         AreSameTensors(left.value, right.value);
}

}  // namespace

RemoteKernel::RemoteKernel(CandidateLauncher& launcher, Options options)
    : launcher_(launcher), options_(options) {
  Launch();
}

void RemoteKernel::Launch() {
  channel_ = wire::Channel(launcher_.Start(options_.mode), kMaxReplyBytes);
  channel_.RefuseDescriptors();
  excuses_ = wire::Excuses();
  weights_sent_.clear();
  placed_.clear();
}

bool RemoteKernel::Connect(SharedWindow window) {
  window_ = std::move(window);
  const bool watches_launches = Greet();
  connected_at_ = wire::Clock::now();
  return watches_launches;
}

double RemoteKernel::PatienceToStart() {
  if (!patience_to_start_) {
    patience_to_start_ = std::max(options_.least_start_patience_seconds,
                                  kStartSlowdown * wire::SecondsSince(connected_at_));
  }
  return *patience_to_start_;
}

bool RemoteKernel::Greet() {
  try {
    channel_.Send(
        {{"window_bytes", window_->bytes().numel()}, {"timeout_seconds", options_.timeout_seconds}},
        {window_->handle(), excuses_.descriptor()});
    const wire::Json watching =
        channel_.Receive(wire::After(kStartSeconds)).body["watching_launches"];
    if (!watching.is_boolean()) throw wire::ChannelError(Cause::kMalformed, "not a greeting");
    state_ = State::kReady;
    return watching.get<bool>();
  } catch (const wire::ChannelError&) {
    const sandbox::Ending ending = End(kDyingSeconds);
    throw std::runtime_error("the candidate's sandbox " + ending.how +
                             " before it was ready: " + ending.last_output);
  }
}

sandbox::Ending RemoteKernel::End(double grace_seconds) {
  state_ = State::kGone;
  begun_.reset();
  sandbox::Ending ending = launcher_.End(grace_seconds);
  if (ending.our_fault) throw std::runtime_error("the candidate's sandbox " + ending.how);
  return ending;
}

std::string RemoteKernel::Finish() { return state_ == State::kGone ? "" : End(0).last_output; }

Reply RemoteKernel::Build(const verify::Setup& setup, int64_t max_bytes) {
  return Ask("build",
             {.setup = setup, .max_output_bytes = max_bytes, .patience_seconds = PatienceToStart()},
             Stage::kBuild);
}

Reply RemoteKernel::Run(const verify::Call& call) {
  const auto pauses = [&] { return GoesByTheClock(call) ? launcher_.AskStanding().pauses : 0; };
  const int64_t pauses_before = pauses();
  Reply reply = Ask("run", call, Stage::kCall);
  if (!reply.ok() || pauses() == pauses_before) return reply;
  launcher_.PauseOthers(/*to_measure=*/false);
  has_paused_others_ = true;
  reply = {};
  reply = Ask("run", call, Stage::kCall);
  has_paused_others_ = false;
  launcher_.ResumeOthers(/*in_vain=*/false);
  return reply;
}

double RemoteKernel::MemoryShare() const {
  if (window_->bytes().is_cpu() || wire::IsTimed(options_.mode)) return 1;
  const wire::Standing standing = launcher_.AskStanding();
  return standing.alone ? 1 : std::max(standing.share, kLeastMemoryShare);
}

bool RemoteKernel::Holds(const std::vector<verify::Weight>& weights) const {
  return !weights.empty() && std::ranges::equal(weights, weights_sent_, AreSameWeights);
}

void RemoteKernel::Anticipate(const verify::Call& call) {
  placed_.clear();
  if (state_ != State::kLoaded) return;
  verify::Call sent = call;
  if (Holds(sent.weights)) sent.weights.clear();
  std::vector<at::Tensor> tensors = Pack(sent).tensors;
  if (Pipe().Place(tensors)) placed_ = std::move(tensors);
}

Parcel RemoteKernel::Request(const char* name, verify::Call call) {
  const bool same = Holds(call.weights);
  if (same) call.weights.clear();
  if (!call.weights.empty()) weights_sent_ = call.weights;
  Parcel parcel = Pack(call);
  parcel.header["request"] = name;
  parcel.header["same_weights"] = same;
  parcel.header["memory_share"] = MemoryShare();
  return parcel;
}

double RemoteKernel::SecondsLeft() const {
  const double grace = window_->bytes().is_cpu() ? kInterpreterGraceSeconds : 0;
  const double allowed = options_.timeout_seconds + grace;
  const double left = begun_ ? allowed - wire::SecondsSince(begun_->at) : allowed;
  return std::max(left, std::min(allowed, kLeastPatienceSeconds));
}

TensorPipe RemoteKernel::Pipe() { return {channel_, window_->pipe_bytes(), SecondsLeft()}; }

void RemoteKernel::AwaitAnswer(double patience_seconds) {
  const double allowed = SecondsLeft();
  begun_.reset();
  double waited = 0;
  double unexcused = 0;
  std::optional<double> paused_before;
  while (!channel_.WaitReadable(wire::After(kTickSeconds))) {
    const wire::Standing standing = launcher_.AskStanding();
    const double paused = standing.paused_seconds - paused_before.value_or(standing.paused_seconds);
    paused_before = standing.paused_seconds;
    const double ran = has_paused_others_ ? kTickSeconds : std::max(0.0, kTickSeconds - paused);
    waited += ran;
    if (waited >= allowed) throw wire::ChannelError(Cause::kTimedOut, "no answer in time");
    if (excuses_.Take()) {
      launcher_.OnCompiling();
    } else {
      unexcused += ran / (1 + standing.long_calls);
    }
    if (unexcused < patience_seconds) continue;
    if (!has_paused_others_) launcher_.PauseOthers(/*to_measure=*/false);
    const double last_chance = standing.alone ? kLastChanceSeconds : kCrowdedLastChanceSeconds;
    const bool answered = channel_.WaitReadable(wire::After(last_chance));
    if (!has_paused_others_) launcher_.ResumeOthers(/*in_vain=*/false);
    if (!answered && !excuses_.Take()) throw Hung(patience_seconds + last_chance);
    unexcused = 0;
  }
}

void RemoteKernel::Send(TensorPipe& pipe, const char* request, const verify::Call& call) {
  const Parcel parcel = Request(request, call);
  const bool placed = std::ranges::equal(parcel.tensors, placed_, AreSameTensors);
  placed ? pipe.SendPlaced(parcel) : pipe.Send(parcel);
}

void RemoteKernel::Begin(const verify::Call& call) {
  if (state_ != State::kLoaded) return;
  std::exception_ptr failure;
  try {
    TensorPipe pipe = Pipe();
    Send(pipe, "run", call);
  } catch (const wire::ChannelError&) {
    failure = std::current_exception();
  }
  begun_ = {wire::Clock::now(), failure};
}

Reply RemoteKernel::Ask(const char* request, const verify::Call& call, Stage stage) {
  return Ask(stage, [&](TensorPipe& pipe) {
    if (!begun_) Send(pipe, request, call);
    if (begun_ && begun_->failure) std::rethrow_exception(begun_->failure);
    AwaitAnswer(call.patience_seconds);
    return UnpackReply(pipe.Receive(call.max_output_bytes));
  });
}

Reply RemoteKernel::Ask(Stage stage, const Exchange& exchange) {
  Reply reply = AskOnce(stage, exchange);
  if (!reply.made_streams || options_.mode != wire::CandidateMode::kOneStream) return reply;
  options_.mode = wire::CandidateMode::kStreams;
  Finish();
  return AskOnce(stage, exchange);
}

Reply RemoteKernel::AskOnce(Stage stage, const Exchange& exchange) {
  if (state_ == State::kGone) {
    Launch();
    Greet();
  }
  if (state_ == State::kReady) {
    Reply loaded = Guarded(Stage::kLoad, [this](TensorPipe& pipe) {
      pipe.Send({{{"request", "load"}, {"program", program_}, {"memory_share", MemoryShare()}}});
      AwaitAnswer(PatienceToStart());
      return UnpackReply(pipe.Receive(0));
    });
    if (!loaded.ok()) return loaded;
    state_ = State::kLoaded;
    launcher_.OnLoaded(loaded.note);
  }
  return Guarded(stage, exchange);
}

Reply RemoteKernel::Guarded(Stage stage, const Exchange& exchange) {
  TensorPipe pipe = Pipe();
  const wire::Deadline started = wire::Clock::now();
  Reply reply;
  try {
    reply = exchange(pipe);
    if (reply.stage == Stage::kTask) reply.stage = stage;
    if (reply.fault == Fault::kUnsupported && !options_.may_be_unsupported &&
        !reply.error.starts_with(kWorkerLacks))
      reply.fault = Fault::kRaised;
    // With no card, only the sandbox's keeper can say that memory ran out.
    if (reply.fault == Fault::kOutOfMemory && window_->bytes().is_cpu())
      reply.fault = Fault::kRaised;
    if (reply.fault == Fault::kCrashed) reply.last_output = End(0).last_output;
  } catch (const wire::ChannelError& error) {
    reply = AfterBrokenChannel(error, stage);
  }
  placed_.clear();
  const double seconds = wire::SecondsSince(started);
  launcher_.OnAnswered(
      seconds, stage == Stage::kLoad ? seconds : std::clamp(reply.compile_seconds, 0.0, seconds));
  return reply;
}

Reply RemoteKernel::AfterBrokenChannel(const wire::ChannelError& error, Stage stage) {
  const sandbox::Ending ending = End(error.cause == Cause::kClosed ? kDyingSeconds : 0);
  Reply reply{.fault = Fault::kCrashed, .stage = stage, .last_output = ending.last_output};
  if (error.cause == Cause::kTimedOut) {
    reply.fault = Fault::kTimedOut;
    reply.hung = dynamic_cast<const Hung*>(&error) != nullptr;
    reply.error =
        reply.hung ? error.what() : c10::str("no answer within ", options_.timeout_seconds, " s");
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

}  // namespace assay::runner
