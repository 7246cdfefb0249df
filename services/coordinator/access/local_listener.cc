#include "coordinator/access/local_listener.h"

#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <spdlog/spdlog.h>
#include <sys/eventfd.h>
#include <sys/un.h>

#include <array>
#include <filesystem>

#include "base/errors.h"
#include "base/network/socket_owners.h"
#include "base/network/transport.h"
#include "base/pause.h"

namespace assay::coordinator {
namespace {

using wire::Checked;
using wire::Descriptor;

constexpr int kSocketFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;
constexpr double kSecondsAfterAFailedAccept = 1;

void SwitchOn(int socket, int level, int option) {
  const int yes = 1;
  setsockopt(socket, level, option, &yes, sizeof yes);
}

Descriptor ListeningAt(const sockaddr* address, socklen_t size) {
  Descriptor made(Checked(socket(address->sa_family, SOCK_STREAM | kSocketFlags, 0), "socket"));
  SwitchOn(made.get(), SOL_SOCKET, SO_REUSEADDR);
  Checked(bind(made.get(), address, size), "bind");
  Checked(listen(made.get(), SOMAXCONN), "listen");
  return made;
}

// `ask` is getsockname or getpeername. The host is empty if the connection has been reset.
TcpEnd EndOf(int socket, int (*ask)(int, sockaddr*, socklen_t*)) {
  sockaddr_storage storage{};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  if (ask(socket, address, &size) != 0 ||
      getnameinfo(address, size, host.data(), host.size(), port.data(), port.size(),
                  NI_NUMERICHOST | NI_NUMERICSERV) != 0)
    return {};
  return {host.data(), std::stoi(port.data())};
}

bool IsOwnersOverTcp(int socket) {
  const std::optional<uid_t> user =
      UserOfPeer(EndOf(socket, getsockname), EndOf(socket, getpeername));
  // If the connection still stands, no other can have had its ports during the search.
  return user && IsUsOrRoot(*user) && !EndOf(socket, getpeername).host.empty();
}

bool IsOwnersOverUnix(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && IsUsOrRoot(peer.uid);
}

void AcceptOne(int listener, bool is_tcp, const LocalListener::Take& take) {
  const int socket = accept4(listener, nullptr, nullptr, kSocketFlags);
  if (socket < 0 && (errno == EAGAIN || errno == ECONNABORTED)) return;
  Checked(socket, "accept");
  if (is_tcp) SwitchOn(socket, IPPROTO_TCP, TCP_NODELAY);
  try {
    take(socket, is_tcp ? IsOwnersOverTcp(socket) : IsOwnersOverUnix(socket));
  } catch (const std::system_error&) {
    close(socket);  // Its client will try again, where a refusal would end it.
    throw;
  }
}

}  // namespace

LocalListener::LocalListener(const std::string& address) {
  try {
    if (HostOf(address).empty()) {
      ListenAtPath(address.substr(address.find(':') + 1));
      return;
    }
    for (const TcpEnd& end : LoopbackEndsOf(address)) {
      if (port_ == 0) port_ = end.port;
      ListenOnHost(end.host);
    }
  } catch (const std::system_error& error) {
    throw InputError("cannot listen on " + address + ": " + error.code().message());
  }
}

LocalListener::~LocalListener() {
  if (!path_.empty()) unlink(path_.c_str());
}

void LocalListener::ListenAtPath(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.empty() || path.size() >= sizeof address.sun_path)
    throw InputError("cannot listen on unix:" + path + ": a socket's path has 1 to 107 bytes");
  path.copy(address.sun_path, path.size());
  // A coordinator that was killed leaves its socket behind.
  if (std::filesystem::is_socket(path)) unlink(path.c_str());
  sockets_.push_back(ListeningAt(reinterpret_cast<sockaddr*>(&address), sizeof address));
  path_ = path;
}

void LocalListener::ListenOnHost(const std::string& host) {
  const addrinfo hints{.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), std::to_string(port_).c_str(), &hints, &found);
      error != 0)
    throw InputError("cannot listen on " + host + ": " + gai_strerror(error));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> place(found, freeaddrinfo);
  try {
    sockets_.push_back(ListeningAt(place->ai_addr, place->ai_addrlen));
  } catch (const std::system_error& error) {
    // localhost does without its second address where there is no IPv6.
    if (sockets_.empty() || error.code() == std::errc::address_in_use) throw;
  }
  port_ = EndOf(sockets_.front().get(), getsockname).port;
}

void LocalListener::AcceptUntil(const std::stop_token& stop, const Take& take) const {
  const Descriptor alarm(Checked(eventfd(0, EFD_CLOEXEC), "eventfd"));
  const std::stop_callback wake(stop, [&] { eventfd_write(alarm.get(), 1); });
  std::vector<pollfd> watched{{.fd = alarm.get(), .events = POLLIN}};
  for (const Descriptor& socket : sockets_) watched.push_back({socket.get(), POLLIN, 0});
  while (!stop.stop_requested()) {
    poll(watched.data(), watched.size(), -1);
    try {
      for (const Descriptor& socket : sockets_) AcceptOne(socket.get(), path_.empty(), take);
    } catch (const std::system_error& error) {
      spdlog::error("cannot take a connection: {}", error.what());
      Pause(stop, kSecondsAfterAFailedAccept);
    }
  }
}

}  // namespace assay::coordinator
