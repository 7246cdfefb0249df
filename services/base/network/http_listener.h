// What both daemons' HTTP servers share.
#pragma once

#include <httplib.h>

#include <string>
#include <thread>

#include "base/errors.h"
#include "base/network/transport.h"

namespace assay {

inline constexpr const char* kPlainText = "text/plain; charset=utf-8";
inline constexpr const char* kMetricsText = "text/plain; version=0.0.4; charset=utf-8";

// Runs a server, which has its routes already, from construction to destruction.
class HttpListener {
 public:
  // Port 0 takes any free port. Throws InputError if the address cannot be used.
  HttpListener(httplib::Server& server, const std::string& address, size_t threads)
      : server_(server) {
    // The library's own choice is SO_REUSEPORT, with which a second daemon would share the port.
    server.set_socket_options([](int socket) {
      const int yes = 1;
      setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
    });
    server.new_task_queue = [threads] { return new httplib::ThreadPool(threads); };
    // An idle connection holds a thread, and delays the shutdown.
    server.set_keep_alive_timeout(1);
    Bind(address);
    thread_ = std::jthread([&server] { server.listen_after_bind(); });
    // Until then it would not hear a stop.
    while (!server.is_running()) std::this_thread::yield();
  }
  ~HttpListener() { server_.stop(); }

  // HOST:PORT, with the port that it took.
  [[nodiscard]] const std::string& address() const { return address_; }

 private:
  void Bind(const std::string& address) {
    const std::string named = HostOf(address);
    if (named.empty())
      throw InputError("cannot serve HTTP on " + address + "; --http needs HOST:PORT");
    std::string host = named == "localhost" ? "127.0.0.1" : named;
    if (host.starts_with('[')) host = host.substr(1, host.size() - 2);
    int port = std::stoi(address.substr(named.size() + 1));
    if (port == 0) {
      port = server_.bind_to_any_port(host);
    } else if (!server_.bind_to_port(host, port)) {
      port = -1;
    }
    if (port < 0) {
      throw InputError("cannot serve HTTP on " + address +
                       "; is the port in use, or the address not this machine's?");
    }
    address_ = named + ':' + std::to_string(port);
  }

  httplib::Server& server_;
  std::string address_;
  std::jthread thread_;
};

}  // namespace assay
