#include "gpu_worker/sandbox/sandbox.h"

#include <sys/socket.h>

namespace assay::sandbox {
namespace {

// A process stuck in the GPU driver can survive SIGKILL.
constexpr double kKillSeconds = 60;

}  // namespace

void ForkClient::Request(const Spec& spec, const std::vector<int>& descriptors) {
  const std::lock_guard lock(mutex_);
  channel_.Send(spec, descriptors);
}

void Brake::Set(bool paused) {
  if (paused == paused_) return;
  try {
    lifeline_.Send({{"paused", paused}}, {}, wire::After(1));
    paused_ = paused;
  } catch (const wire::ChannelError&) {
    // The sandbox has ended.
  }
}

Sandbox::Sandbox(ForkClient& server, const Spec& spec) {
  auto [channel, inner_channel] = wire::Channel::Pair();
  auto [lifeline, inner_lifeline] = wire::Channel::Pair();
  server.Request(spec, {inner_channel.descriptor(), inner_lifeline.descriptor()});
  channel_ = std::move(channel);
  brake_->lifeline_ = std::move(lifeline);
}

const Ending& Sandbox::End(double grace_seconds) {
  if (ending_) return *ending_;
  wire::Channel& lifeline = brake_->lifeline_;
  try {
    if (!lifeline.WaitReadable(wire::After(grace_seconds)))
      shutdown(lifeline.descriptor(), SHUT_WR);
    ending_ = lifeline.Receive(wire::After(kKillSeconds)).body.get<Ending>();
  } catch (const std::exception& error) {
    ending_ = Ending{.how = std::string("lost its keeper: ") + error.what(), .our_fault = true};
  }
  return *ending_;
}

}  // namespace assay::sandbox
