#include "load/flood.h"

#include <absl/strings/str_join.h>
#include <netinet/in.h>
#include <spdlog/fmt/fmt.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "base/errors.h"
#include "base/files/descriptor.h"
#include "base/pause.h"
#include "load/benchmarks.h"

namespace assay::load {
namespace {

constexpr std::array kFloodedPaths{"/internal/overview", "/internal/choices", "/app.js", "/healthz",
                                   "/no-such-page",      "/internal/runs",    "",        ""};

// One request. Without a path it never ends.
class Call {
 public:
  Call(int port, std::string_view path, int flags)
      : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | flags, 0)),
        request_(path.empty() ? "GET / HTTP/1.1\r\n"
                              : fmt::format("GET {} HTTP/1.1\r\nHost: 127.0.0.1:{}\r\n"
                                            "Connection: close\r\n\r\n",
                                            path, port)) {
    const sockaddr_in address{.sin_family = AF_INET,
                              .sin_port = htons(static_cast<uint16_t>(port)),
                              .sin_addr = {htonl(INADDR_LOOPBACK)}};
    // A failure shows as a connection that was closed.
    std::ignore =
        connect(descriptor(), reinterpret_cast<const sockaddr*>(&address), sizeof address);
  }

  // Returns whether the connection is still open.
  bool GoOn() {
    if (!request_.empty() && send(descriptor(), request_.data(), request_.size(), MSG_NOSIGNAL) > 0)
      request_.clear();
    std::array<char, 1 << 16> bytes;
    ssize_t count = 0;
    while ((count = recv(descriptor(), bytes.data(), bytes.size(), 0)) > 0) {
      const std::string_view text(bytes.data(), count);
      if (text.starts_with("HTTP/1.1 ")) status_ = text.substr(text.find(' ') + 1, 3);
    }
    return count < 0 && errno == EAGAIN;
  }

  [[nodiscard]] int descriptor() const { return socket_.get(); }
  [[nodiscard]] const std::string& status() const { return status_; }

 private:
  wire::Descriptor socket_;
  std::string request_;
  std::string status_ = "none";
};

}  // namespace

Flood::Flood(int port, int connections) : port_(port) {
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  descriptors.rlim_cur = descriptors.rlim_max;
  if (setrlimit(RLIMIT_NOFILE, &descriptors) != 0 || descriptors.rlim_cur < connections + 1024U)
    throw InputError("`ulimit -n` does not allow so many connections");
  crowd_ = std::jthread(std::bind_front(&Flood::Crowd, this), connections);
  scraper_ = std::jthread(std::bind_front(&Flood::Scrape, this));
}

void Flood::Crowd(const std::stop_token& stop, int connections) {
  const wire::Descriptor watcher(epoll_create1(EPOLL_CLOEXEC));
  std::vector<std::optional<Call>> calls(connections);
  const auto start = [&](uint32_t number) {
    const char* path = kFloodedPaths.at(number % kFloodedPaths.size());
    const Call& call = calls[number].emplace(port_, path, SOCK_NONBLOCK);
    epoll_event wanted{.events = EPOLLIN | EPOLLOUT | EPOLLET, .data = {.u32 = number}};
    epoll_ctl(watcher.get(), EPOLL_CTL_ADD, call.descriptor(), &wanted);
  };
  for (uint32_t number = 0; number < calls.size(); ++number) start(number);
  for (std::array<epoll_event, 64> events{}; !stop.stop_requested();) {
    const int ready = epoll_wait(watcher.get(), events.data(), events.size(), 100);
    for (const epoll_event& event : std::span(events).first(std::max(ready, 0))) {
      std::optional<Call>& call = calls[event.data.u32];
      if (call->GoOn()) continue;
      ++answers_[call->status()];
      start(event.data.u32);
    }
  }
}

void Flood::Scrape(const std::stop_token& stop) {
  do {
    const Clock::time_point started = Clock::now();
    Call call(port_, "/metrics", 0);
    call.GoOn();
    if (call.status() != "200") ++failed_scrapes_;
    slowest_scrape_ = std::max(slowest_scrape_, SecondsSince(started));
  } while (Pause(stop, 1));
}

std::string Flood::End() {
  scraper_ = {};
  crowd_ = {};
  return fmt::format(
      "The flood's answers were {}. The slowest scrape took {:.2f} s, and {} failed.",
      absl::StrJoin(answers_, ", ", absl::PairFormatter(": ")), slowest_scrape_, failed_scrapes_);
}

}  // namespace assay::load
