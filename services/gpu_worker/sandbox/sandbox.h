// The daemon's handle on a sandbox.
#pragma once

#include <mutex>
#include <optional>

#include "gpu_worker/sandbox/confinement/spec.h"

namespace assay::sandbox {

// The daemon's end of the channel to ServeForks. Thread-safe.
class ForkClient {
 public:
  explicit ForkClient(wire::Channel channel) : channel_(std::move(channel)) {}

  // Throws wire::ChannelError if the server is gone.
  void Request(const Spec& spec, const std::vector<int>& descriptors);

 private:
  std::mutex mutex_;
  wire::Channel channel_;
};

// A sandbox never outlives its handle, nor the process that holds the handle.
class Sandbox {
 public:
  // Returns at once. If the sandbox cannot be built, the channel closes and End says why.
  Sandbox(ForkClient& server, const Spec& spec);
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;
  ~Sandbox() { End(); }

  // To the process inside.
  wire::Channel& channel() { return channel_; }

  // Gives it `grace_seconds` to end by itself, then kills every process in it and waits for them.
  // Later calls return the same.
  const Ending& End(double grace_seconds = 0);

 private:
  wire::Channel channel_;
  // The keeper ends the sandbox when this closes, and answers on it with the Ending.
  wire::Channel lifeline_;
  std::optional<Ending> ending_;
};

}  // namespace assay::sandbox
