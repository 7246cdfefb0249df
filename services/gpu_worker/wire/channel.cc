#include "gpu_worker/wire/channel.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <string_view>

namespace assay::wire {
namespace {

using Cause = ChannelError::Cause;

constexpr size_t kMaxDescriptors = 4;
// Copying or printing JSON recurses, so deep nesting could overflow the stack.
constexpr int kMaxDepth = 64;

struct alignas(cmsghdr) ControlBuffer {
  std::array<char, CMSG_SPACE(kMaxDescriptors * sizeof(int))> bytes{};
};

bool Poll(int socket, int16_t events, Deadline deadline) {
  constexpr int64_t kLongestPollMs = 60'000;
  for (;;) {
    const int64_t left =
        std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
    pollfd entry{.fd = socket, .events = events};
    const int ready =
        poll(&entry, 1, static_cast<int>(std::clamp<int64_t>(left, 0, kLongestPollMs)));
    if (ready > 0) return true;
    if (ready < 0 && errno != EINTR) Checked(ready, "poll");
    if (left <= 0) return false;
  }
}

void Await(int socket, int16_t events, Deadline deadline) {
  if (!Poll(socket, events, deadline)) throw ChannelError(Cause::kTimedOut, "no answer in time");
}

bool ShouldRetry(ssize_t result) { return result < 0 && (errno == EINTR || errno == EAGAIN); }

bool NestsTooDeep(std::string_view text) {
  int depth = 0;
  bool quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    if (letter == '\\') ++i;
    if (letter == '"') quoted = !quoted;
    if (quoted) continue;
    if (letter == ']' || letter == '}') --depth;
    if ((letter == '[' || letter == '{') && ++depth > kMaxDepth) return true;
  }
  return false;
}

}  // namespace

Deadline After(double seconds) {
  return Clock::now() +
         std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds));
}

std::pair<Channel, Channel> Channel::Pair() {
  std::array<int, 2> ends{};
  Checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
  return {Channel(Descriptor(ends[0])), Channel(Descriptor(ends[1]))};
}

void Channel::Send(const Json& body, const std::vector<int>& descriptors, Deadline deadline) {
  if (descriptors.size() > kMaxDescriptors) throw std::length_error("too many descriptors");
  std::string frame = body.dump(-1, ' ', false, Json::error_handler_t::replace);
  const auto length = static_cast<uint32_t>(frame.size());
  frame.insert(0, reinterpret_cast<const char*>(&length), sizeof length);

  for (size_t sent = 0; sent < frame.size();) {
    Await(socket_.get(), POLLOUT, deadline);
    iovec rest{.iov_base = &frame[sent], .iov_len = frame.size() - sent};
    msghdr header{.msg_iov = &rest, .msg_iovlen = 1};
    ControlBuffer control;
    if (sent == 0 && !descriptors.empty()) {
      const size_t bytes = descriptors.size() * sizeof(int);
      header.msg_control = control.bytes.data();
      header.msg_controllen = CMSG_SPACE(bytes);
      cmsghdr* rights = CMSG_FIRSTHDR(&header);
      rights->cmsg_len = CMSG_LEN(bytes);
      rights->cmsg_level = SOL_SOCKET;
      rights->cmsg_type = SCM_RIGHTS;
      std::memcpy(CMSG_DATA(rights), descriptors.data(), bytes);
    }
    const ssize_t written = sendmsg(socket_.get(), &header, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (ShouldRetry(written)) continue;
    if (written < 0) throw ChannelError(Cause::kClosed, "the other end is gone");
    sent += written;
  }
}

Message Channel::Receive(Deadline deadline) {
  Message message;
  uint32_t length = 0;
  ReadExactly(reinterpret_cast<char*>(&length), sizeof length, deadline, message.descriptors);
  if (length > max_bytes_) throw ChannelError(Cause::kMalformed, "a message is too long");
  std::string text(length, '\0');
  ReadExactly(text.data(), length, deadline, message.descriptors);
  if (!NestsTooDeep(text)) message.body = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!message.body.is_object()) throw ChannelError(Cause::kMalformed, "a message is not JSON");
  return message;
}

bool Channel::WaitReadable(Deadline deadline) const {
  return Poll(socket_.get(), POLLIN, deadline);
}

// NOLINTNEXTLINE(readability-non-const-parameter): recvmsg writes through it.
void Channel::ReadExactly(char* bytes, size_t count, Deadline deadline,
                          std::vector<Descriptor>& received) {
  for (size_t done = 0; done < count;) {
    Await(socket_.get(), POLLIN, deadline);
    iovec rest{.iov_base = bytes + done, .iov_len = count - done};
    ControlBuffer control;
    msghdr header{.msg_iov = &rest,
                  .msg_iovlen = 1,
                  .msg_control = control.bytes.data(),
                  .msg_controllen = takes_descriptors_ ? control.bytes.size() : 0};
    const ssize_t got = recvmsg(socket_.get(), &header, MSG_CMSG_CLOEXEC | MSG_DONTWAIT);
    if (ShouldRetry(got)) continue;
    if (got <= 0) throw ChannelError(Cause::kClosed, "the other end is gone");
    done += got;

    const cmsghdr* rights = CMSG_FIRSTHDR(&header);
    if (rights == nullptr || rights->cmsg_type != SCM_RIGHTS) continue;
    std::vector<int> numbers((rights->cmsg_len - CMSG_LEN(0)) / sizeof(int));
    std::memcpy(numbers.data(), CMSG_DATA(rights), numbers.size() * sizeof(int));
    for (const int number : numbers) received.emplace_back(number);
    if (received.size() > kMaxDescriptors) {
      throw ChannelError(Cause::kMalformed, "a message has too many descriptors");
    }
  }
}

}  // namespace assay::wire
