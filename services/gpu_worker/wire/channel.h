// JSON messages and file descriptors over a Unix socket. The other end may be hostile.
#pragma once

#include <chrono>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <utility>
#include <vector>

#include "base/files/descriptor.h"

namespace assay::wire {

using Json = nlohmann::json;
using Clock = std::chrono::steady_clock;
using Deadline = Clock::time_point;

inline constexpr Deadline kNever = Deadline::max();

Deadline After(double seconds);

// The channel is unusable after any of these.
struct ChannelError : std::runtime_error {
  enum class Cause { kClosed, kTimedOut, kMalformed };

  ChannelError(Cause why, const std::string& message) : std::runtime_error(message), cause(why) {}

  Cause cause;
};

struct Message {
  Json body;
  std::vector<Descriptor> descriptors;
};

class Channel {
 public:
  // Room for two sources of the largest size, escaped.
  static constexpr size_t kDefaultMaxBytes = size_t{64} << 20;

  Channel() = default;
  explicit Channel(Descriptor socket, size_t max_bytes = kDefaultMaxBytes)
      : socket_(std::move(socket)), max_bytes_(max_bytes) {}

  // Two connected ends, closed on exec.
  static std::pair<Channel, Channel> Pair();

  // The descriptors stay the caller's. Text that is not UTF-8 is mended, not refused.
  void Send(const Json& body, const std::vector<int>& descriptors = {}, Deadline deadline = kNever);

  // The body is always an object.
  Message Receive(Deadline deadline = kNever);

  // From now on the kernel drops what the other end attaches, so none of it counts as ours.
  void RefuseDescriptors() { takes_descriptors_ = false; }

  // Whether a message or the end of the stream arrives in time. Consumes nothing.
  [[nodiscard]] bool WaitReadable(Deadline deadline) const;

  [[nodiscard]] int descriptor() const { return socket_.get(); }
  void Close() { socket_.Close(); }

 private:
  void ReadExactly(char* bytes, size_t count, Deadline deadline, std::vector<Descriptor>& received);

  Descriptor socket_;
  size_t max_bytes_ = kDefaultMaxBytes;
  bool takes_descriptors_ = true;
};

}  // namespace assay::wire
