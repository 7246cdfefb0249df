// The daemon's handle on a sandbox.
#pragma once

#include <memory>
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

// Pauses a sandbox. It may be used beside the sandbox's handle, but by one thread at a time.
class Brake {
 public:
  // Returns at once, and its keeper acts soon after. Work that a card already has goes on.
  void Set(bool paused);

 private:
  friend class Sandbox;

  // The keeper ends the sandbox when this closes, and answers on it with the Ending.
  wire::Channel lifeline_;
  bool paused_ = false;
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

  [[nodiscard]] const std::shared_ptr<Brake>& brake() const { return brake_; }

  // Gives it `grace_seconds` to end by itself, then kills every process in it and waits for them.
  // Later calls return the same.
  const Ending& End(double grace_seconds = 0);

 private:
  wire::Channel channel_;
  const std::shared_ptr<Brake> brake_ = std::make_shared<Brake>();
  std::optional<Ending> ending_;
};

}  // namespace assay::sandbox
